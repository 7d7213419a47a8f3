# The command for a new data set: one small grid, chosen on dev, and an ensemble of the best
every:
  seed: [0, 1, 2]
  model.tokenizer: words
  model.lowercase: true
grids:
  - {model: nbsvm, model.C: [0.1, 1]}
  - model: nbsvm
    model.name: nbsvm_chars
    model/features: words_chars
    model.smoothing: 0.1
    model.beta: 0.5
    model.C: [0.3, 1]
  - {model: svm, model/features: words_chars, model.C: [0.1, 0.3, 1]}
  - {model: logreg, model/features: words_chars, model.lowercase: false}
  - model: mlp
    model/features: words_chars
    model.hidden_size: 32
    model.loss: log
    model.lr: [0.03, 0.2]
  - model: dan
    model.bigrams: true
    model.min_count: 2
    model.embedding_size: 64
    model.pooling: [sum, mean]
    model.word_dropout: 0.4
    model.patience: 3
  - {model: ensemble}
table: {extras: [dev, interval]}
