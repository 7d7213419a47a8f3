# Logistic or ridge regression on a frozen Hugging Face encoder (the pretrained extra)
name: frozen
_target_: nnexp.models.frozen.Frozen
encoder: intfloat/e5-small-v2
max_tokens: null  # the encoder's own limit
prompt: null  # the encoder's own
C: 10.0
max_iter: 2000
class_weight: null
