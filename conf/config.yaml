defaults:
  - _self_
  - model: logreg
  - data: sample
  - override hydra/sweeper: nnexp
  - override hydra/hydra_logging: none
  - override hydra/job_logging: none

experiment: nnexp
seed: 0
select_by: null  # data.metric, or else the task's first metric
refit: false  # or true, or auto: where dev was cut from train
threads: 1

# Every data key, at its default. A file in data/ sets only its own.
data:
  name: files
  task: classification  # or regression, or language_model
  metric: null
  train: null
  dev: null
  test: null
  train_labels: null
  dev_labels: null
  test_labels: null
  label_names: null
  label_descriptions: null
  downloads: []
  format: null
  encoding: utf-8
  columns: null
  delimiter: null
  quote_char: null
  text_column: null
  pair_column: null
  label_column: null
  id_column: null
  group_column: null
  group_pattern: null
  group_similar: false
  time_column: null
  split_column: null
  slice_column: null
  feature_columns: null
  multi_label: false
  label_separator: null
  relabel: null
  unknown_label: null
  phrases: false
  numeric: false
  dev_fraction: 0.1
  test_fraction: 0.2
  split_seed: 0
  folds: null
  fold: null
  train_size: null
  shots: null
  dev_folds: null

# Runs live in MLflow, so Hydra writes no folders of its own.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: .
    subdir: .
  job:
    name: nnexp
    chdir: false
  help:
    app_name: nnexp train
    header: "nnexp train [-m] OVERRIDES: train a config, grade it and log it to MLflow."
