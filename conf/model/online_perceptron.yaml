# The tutorial's perceptron, in numpy
defaults:
  - features: counts
  - schedule: constant
  - _self_

name: online_perceptron
_target_: nnexp.models.online_perceptron.OnlinePerceptron
init_range: 0.0
lr: 1.0
epochs: 10
patience: null
shuffle: false
class_weight: null
tokenizer: whitespace
lowercase: false
