# Exercise: which learning rate?
every:
  model: mlp
  seed: [0, 1, 2]
  model.lr: [0.003, 0.01, 0.03, 0.1, 0.3]
table: {rows: [model, model.lr], extras: [dev]}
