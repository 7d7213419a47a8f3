# Exercise: how many hidden units?
every:
  model: mlp
  seed: [0, 1, 2]
  model.hidden_size: [2, 4, 16, 64, 256]
table: {rows: [model, model.hidden_size], extras: [dev, parameters]}
