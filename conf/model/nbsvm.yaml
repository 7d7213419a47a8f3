# An SVM over naive Bayes log-count ratios
defaults:
  - features: binary_ngrams
  - _self_

name: nbsvm
_target_: nnexp.models.naive_bayes.Nbsvm
C: 1.0
beta: 0.25
smoothing: 1.0
max_iter: 2000
tol: null  # what suits the solver and the size of the data
class_weight: null
tokenizer: whitespace
lowercase: false
