# Frozen sentence embeddings from a Hugging Face model (the pretrained extra)
name: encoder
encoder: sentence-transformers/all-MiniLM-L6-v2
max_tokens: null  # the encoder's own limit
prompt: null  # the encoder's own
