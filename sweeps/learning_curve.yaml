# Would more labels help? Three quick models on ever larger samples of train
every:
  seed: [0, 1, 2]
  data.train_size: auto
  model.tokenizer: words
  model.lowercase: true
grids:
  - {model: naive_bayes}
  - {model: nbsvm, model.C: 0.1, model.tol: 0.3}
  - {model: svm, model/features: words_chars, model.C: 0.5, model.tol: 0.3}
  - {only_if: data.task=regression, model: ridge, model/features: words_chars, model.features.pair: similarity, model.alpha: 3}
