# Kneser-Ney against the feed-forward language model, beside the figures in Mikolov's thesis
every: {data: ptb}
grids:
  - {model: ngram_lm, model.order: [3, 5]}
  - {model: ffnn_lm}
table:
  rows: [model, model.order]
  extras: [dev, seconds]
  published:
    - {model: ngram_lm, model.order: 3, data: ptb, value: 148.3}
    - {model: ngram_lm, model.order: 5, data: ptb, value: 141.2}
    - {model: ffnn_lm, data: ptb, value: 140.2}
