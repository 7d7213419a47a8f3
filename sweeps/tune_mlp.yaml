# For nnexp search: the MLP's size, depth, rate and start
every: {model: mlp, seed: [0, 1, 2]}
search:
  trials: 30
  space:
    model.hidden_size: {low: 8, high: 256, log: true}
    model.layers: [1, 2]
    model.lr: {low: 0.003, high: 0.3, log: true}
    model.init_range: {low: 0.01, high: 0.5, log: true}
