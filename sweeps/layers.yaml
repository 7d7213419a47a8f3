# Exercise: how many hidden layers?
every:
  model: mlp
  seed: [0, 1, 2]
  model.layers: [0, 1, 2, 3, 4]
table: {rows: [model, model.layers], extras: [dev]}
