# A pretrained Hugging Face encoder, fine-tuned (the pretrained extra)
defaults:
  - schedule: linear
  - _self_

name: transformer
_target_: nnexp.models.pytorch.transformer.Transformer
encoder: sentence-transformers/all-MiniLM-L6-v2
max_tokens: 256
epochs: null  # 3, or more on a small data set
lr: null  # the rate that suits the encoder's size
head_lr: null
warmup: 0.1
patience: null
batch_size: 32
shuffle: true
weight_decay: 0.01
freeze_embeddings: true
mixed_precision: true  # where the hardware has it
class_weight: null
device: auto
