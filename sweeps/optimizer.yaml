# Exercise: the six optimizers, each at the rate that suits it
every:
  model: dan
  seed: [0, 1, 2]
  model.pooling: sum  # under the mean, plain SGD barely moves the embeddings of a small corpus
  model.word_dropout: 0  # L-BFGS cannot take any
  model/optimizer: [sgd, adagrad, adadelta, adam, adamw, lbfgs]
table: {rows: [model, model/optimizer], extras: [dev, seconds]}
