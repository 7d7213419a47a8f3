# Frozen sentence embeddings under linear models and the MLP (the pretrained extra)
every:
  seed: [0, 1, 2]
  model/features: encoder
grids:
  - {model: logreg, model.name: encoder_logreg, model.C: [1, 10, 100]}
  - {only_if: data.task=regression, model: ridge, model.name: encoder_ridge, model.alpha: [0.1, 1, 10]}
  - {model: mlp, model.name: encoder_mlp, model.loss: log, model.activation: relu, model.lr: [0.01, 0.05]}
table: {extras: [dev, interval]}
