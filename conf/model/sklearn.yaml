# Any scikit-learn classifier or regressor, with its parameters under model.params
defaults:
  - features: tfidf
  - _self_

name: sklearn
_target_: nnexp.models.sklearn.model.Sklearn
estimator: sklearn.linear_model.LogisticRegression
params: {}
class_weight: null
tokenizer: whitespace
lowercase: false
