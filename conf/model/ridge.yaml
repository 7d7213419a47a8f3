# Ridge regression, for labels that are numbers (data.task=regression)
defaults:
  - features: tfidf
  - _self_

name: ridge
_target_: nnexp.models.scikit.Ridge
alpha: 1.0
scale_terms: false
tokenizer: whitespace
lowercase: false
