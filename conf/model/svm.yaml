# A linear support vector machine
defaults:
  - features: counts
  - _self_

name: svm
_target_: nnexp.models.scikit.Svm
C: 0.1
max_iter: 2000
tol: null  # what suits the solver and the size of the data
class_weight: null
tokenizer: whitespace
lowercase: false
