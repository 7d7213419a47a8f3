# Only the labels' names or descriptions, and no example (the pretrained extra)
name: zero_shot
_target_: nnexp.models.few_shot.ZeroShot
encoders: [sentence-transformers/all-mpnet-base-v2, sentence-transformers/sentence-t5-base]
max_tokens: null  # each encoder's own limit
gamma: 2.0
alpha: 0.2
