# The command for a new data set: one small grid, chosen on dev, and an ensemble of the best
every:
  seed: [0, 1, 2]
  refit: auto
  model.tokenizer: words
  model.lowercase: true
grids:
  - {model: nbsvm, model.C: 0.1, model.tol: 0.3}
  - model: nbsvm
    model.name: nbsvm_chars
    model/features: words_chars
    model.smoothing: 0.1
    model.beta: 0.5
    model.C: 0.3
    model.tol: 0.3
  - {model: svm, model/features: words_chars, model.C: [0.1, 0.5], model.tol: 0.3}
  - {model: logreg, model/features: words_chars, model.lowercase: false, model.solver: saga}
  - only_if: data.task=regression
    model: ridge
    model/features: words_chars
    model.features.pair: similarity
    model.alpha: [0.3, 1, 3, 10]
  - only_if: data.task=regression
    model: ridge
    model.name: ridge_scaled
    model/features: words_chars
    model.features.pair: similarity
    model.scale_terms: true
    model.alpha: [1, 3, 10]
  - model: mlp
    model/features: words_chars
    model.hidden_size: 32
    model.loss: log
    model.lr: 0.03
    model.epochs: 7
  # Squared error would diverge at this rate.
  - only_if: data.task=classification
    model: mlp
    model/features: words_chars
    model.hidden_size: 32
    model.loss: log
    model.lr: 0.3
    model.epochs: 7
  - model: dan
    model.bigrams: true
    model.min_count: 2
    model.embedding_size: 64
    model.pooling: sum
    model.lr: 0.03
    model.word_dropout: 0.4
    model.patience: 2
  # A score well above the commonest class's share shows that a pair's label leaks into one text.
  - only_if: data.pair_column
    model: svm
    model.name: second_only
    model/features: tfidf
    model.features.pair: second
  - {model: ensemble}
table: {extras: [dev, interval]}
