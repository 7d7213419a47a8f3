# Logistic regression
defaults:
  - features: counts
  - _self_

name: logreg
_target_: nnexp.models.scikit.Logreg
C: 10.0
solver: auto
max_iter: 2000
tol: null  # what suits the solver and the size of the data
class_weight: null
tokenizer: whitespace
lowercase: false
