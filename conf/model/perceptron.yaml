# scikit-learn's perceptron, averaged
defaults:
  - features: counts
  - _self_

name: perceptron
_target_: nnexp.models.scikit.Perceptron
epochs: 20
average: true
class_weight: null
tokenizer: whitespace
lowercase: false
