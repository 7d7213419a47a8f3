# scikit-learn's perceptron
defaults:
  - features: counts
  - _self_

name: perceptron
_target_: nnexp.models.scikit.Perceptron
epochs: 5
class_weight: null
tokenizer: whitespace
lowercase: false
