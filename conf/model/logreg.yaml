# Logistic regression
defaults:
  - features: counts
  - _self_

name: logreg
_target_: nnexp.models.scikit.Logreg
C: 10.0
max_iter: 2000
class_weight: null
tokenizer: whitespace
lowercase: false
