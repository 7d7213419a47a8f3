# A deep averaging network in PyTorch; with layers=0, NBOW
defaults:
  - optimizer: adagrad
  - schedule: constant
  - _self_

name: dan
_target_: nnexp.models.pytorch.dan.Dan
embedding_size: 100
embeddings: null
freeze_embeddings: false
pooling: mean
hidden_size: 64
layers: 1
activation: relu
init: uniform
init_range: 0.1
weights: null
lr: null  # the rate that suits the optimizer
epochs: 10
patience: null
batch_size: 64
shuffle: true
l2: 0.0
dropout: 0.0
word_dropout: 0.3
class_weight: null
tokenizer: whitespace
lowercase: false
bigrams: false
min_count: 1
device: auto
