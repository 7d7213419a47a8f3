# The tutorial's whole exercise: linear models against the MLP, one setting varied at a time
every: {data: titles_en, seed: [0, 1, 2]}
grids:
  # Students' published results train on the whole file, so this row does too.
  - {model: online_perceptron, model.epochs: [1, 10], data.dev_fraction: 0, seed: 0}
  - {model: [online_perceptron, perceptron]}
  - {model: svm, model.C: [0.03, 0.1, 0.3, 1]}
  - {model: logreg, model.C: [1, 3, 10, 30]}
  - {model: mlp, model.hidden_size: [2, 16, 64, 256]}
  - {model: mlp, model.layers: [2, 3]}
  - {model: mlp, model.lr: [0.01, 0.1, 0.3]}
  - {model: mlp, model.init_range: [0.01, 0.5]}
  - {model: mlp, model.lr: [0.03, 0.1], model/schedule: [constant, decay_on_increase]}
table:
  rows: [model, settings]
  extras: [dev]
  published:
    - {model: online_perceptron, data: titles_en, data.dev_fraction: 0, model.epochs: 1, value: 90.967}
    - {model: online_perceptron, data: titles_en, data.dev_fraction: 0, model.epochs: 10, value: 93.447}
