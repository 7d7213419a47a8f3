# The tutorial's neural network, in numpy and numba
defaults:
  - features: counts
  - schedule: linear
  - _self_

name: mlp
_target_: nnexp.models.mlp.Mlp
hidden_size: 64
layers: 1
activation: tanh
loss: auto
init: uniform
init_range: 0.1
weights: null
lr: 0.03
epochs: 10
patience: null
batch_size: 1
shuffle: true
l2: 0.0
class_weight: null
tokenizer: whitespace
lowercase: false
engine: numba
