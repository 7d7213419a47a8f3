# `strong`, a frozen and a fine-tuned encoder, and an ensemble of the best (the pretrained extra)
include: strong
grids:
  - {model: frozen, model.C: [1, 10, 100]}
  # A refit would double the sweep's longest job.
  - {model: transformer, refit: false}
