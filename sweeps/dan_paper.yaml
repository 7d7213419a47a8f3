# Iyyer et al. 2015: NBOW and DAN from a random start, and the effect of depth and word dropout
every:
  model: dan
  data: [sst2_phrases, sst5_phrases]
  seed: [0, 1, 2]
  refit: true
  model.lowercase: true
  model.hidden_size: 100
  model.layers: 2
  model.init: glorot
  model.lr: 0.01
  model.batch_size: 128
  model.epochs: 6
grids:
  - &nbow {model.name: nbow, model.layers: 0, model.pooling: [mean, sum]}
  - {model.pooling: [mean, sum]}
  - {model.layers: [1, 3]}
  - {model.word_dropout: [0, 0.5]}
  - {<<: *nbow, data: mr, seed: 0}
  - data: mr  # with no phrases to learn from, it needs more dropout
    seed: 0
    model.dropout: 0.5
    model.word_dropout: 0.6
    model.lr: 0.03
    model/schedule: linear
    model.epochs: 12
table:
  published:
    - {model: nbow, data: mr, value: 76.2}
    - {model: nbow, data: sst2_phrases, value: 81.4}
    - {model: nbow, data: sst5_phrases, value: 42.3}
    - {model: dan, data: mr, value: 77.3}
    - {model: dan, data: sst2_phrases, value: 83.2}
    - {model: dan, data: sst5_phrases, value: 45.4}
