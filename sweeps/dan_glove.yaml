# Iyyer et al. 2015: DAN from GloVe vectors that you supply, with the authors' settings
every:
  model: dan
  model.name: dan_glove
  model.embeddings: glove.840B.300d.txt
  model.hidden_size: 300
  model.layers: 3
  model.init_range: 0.08
  model.lr: 0.005
  model.batch_size: 15
  model.epochs: 5
  model.l2: 1e-4
grids:
  - {data: [sst2_phrases, sst5_phrases], seed: [0, 1, 2]}
  - {data: mr}
table:
  published:
    - {model: dan_glove, data: mr, value: 80.3}
    - {model: dan_glove, data: sst2_phrases, value: 86.3}
    - {model: dan_glove, data: sst5_phrases, value: 47.7}
