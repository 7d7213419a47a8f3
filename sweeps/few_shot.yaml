# For a few examples of each class: chosen by cross-validation, and helped by what the labels say
every:
  seed: [0, 1, 2, 3, 4]
  data.dev_folds: 5
  model.tokenizer: words
  model.lowercase: true
grids:
  - {model: svm, model/features: words_chars, model.features.min_count: 1, model.C: 1, model.tol: 0.3}
  - only_if: extra=pretrained
    model: frozen
    model.name: frozen_t5
    model.encoder: sentence-transformers/sentence-t5-base
  - only_if: extra=pretrained
    model: frozen
    model.name: frozen_mpnet
    model.encoder: sentence-transformers/all-mpnet-base-v2
  - {only_if: extra=pretrained, model: [zero_shot, few_shot]}
  # few_shot reads the same encoders as the frozen rows, which would only dilute it.
  - {model: ensemble, model.leave_out: [[frozen_t5, frozen_mpnet]]}
table: {extras: [dev, interval]}
