# A language model: feed-forward, in PyTorch
defaults:
  - optimizer: adamw
  - schedule: linear
  - _self_

name: ffnn_lm
_target_: nnexp.models.pytorch.ffnn_lm.FfnnLm
history: 4
embedding_size: 128
tie_embeddings: true
hidden_size: 512
layers: 1
activation: relu
init: glorot
init_range: 0.1
weights: null
lr: null  # the rate that suits the optimizer
epochs: 4
patience: null
batch_size: 512
shuffle: true
l2: 0.0
dropout: 0.1
tokenizer: whitespace
lowercase: false
device: auto
