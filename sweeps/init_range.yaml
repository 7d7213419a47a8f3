# Exercise: how large should the first weights be?
every:
  model: mlp
  seed: [0, 1, 2]
  model.init_range: [0.001, 0.01, 0.1, 0.5, 1.0]
table: {rows: [model, model.init_range], extras: [dev]}
