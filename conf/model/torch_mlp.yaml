# A multi-layer perceptron in PyTorch
defaults:
  - features: counts
  - optimizer: adagrad
  - schedule: constant
  - _self_

name: torch_mlp
_target_: nnexp.models.pytorch.mlp.TorchMlp
hidden_size: 64
layers: 1
activation: tanh
loss: log
init: uniform
init_range: 0.1
weights: null
lr: null  # the rate that suits the optimizer
epochs: 10
patience: null
batch_size: 64
shuffle: true
l2: 0.0
dropout: 0.0
class_weight: null
tokenizer: whitespace
lowercase: false
device: auto
