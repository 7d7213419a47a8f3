# Kernel ridge regression on frozen encoders, which also reads the labels (the pretrained extra)
name: few_shot
_target_: nnexp.models.few_shot.FewShot
encoders: [sentence-transformers/all-mpnet-base-v2, sentence-transformers/sentence-t5-base]
max_tokens: null  # each encoder's own limit
gamma: 2.0
alpha: 0.2
