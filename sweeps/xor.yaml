# XOR: a linear model fails, tanh nets solve it, and ReLU nets depend on their start
every: {data: [xor, xor01], seed: [0, 1, 2, 3, 4]}
grids:
  - {model: logreg}
  - model: mlp
    model.name: numpy_tanh
    model.hidden_size: 4
    model.init_range: 1
    model.lr: 0.1
    model.epochs: 300
    model/schedule: constant
  - model: torch_mlp
    model.name: torch_tanh
    model.hidden_size: 4
    model.init_range: 1
    model.lr: 0.03
    model.epochs: 200
    model/optimizer: adam
  - &lecture
    model: torch_mlp
    model.name: relu_random_start
    data: xor01
    seed: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    model.hidden_size: 2
    model.activation: relu
    model.loss: squared
    model.init_range: 1
    model.lr: 0.1
    model.epochs: 100
    model.batch_size: 1
    model.shuffle: false
    model/optimizer: sgd
  - <<: *lecture
    model.name: relu_given_start
    model.weights: [[{W: [[1, 1], [1, 1]], b: [0, 1]}, {W: [[0, 0]], b: [0]}]]
