# Multinomial naive Bayes
defaults:
  - features: binary_ngrams
  - _self_

name: naive_bayes
_target_: nnexp.models.naive_bayes.NaiveBayes
smoothing: 1.0
class_weight: null
tokenizer: whitespace
lowercase: false
