# Wang and Manning 2012: naive Bayes, SVM and NBSVM on bigrams, with the paper's settings
every:
  data: mr
  data.dev_fraction: 0  # nothing is chosen, so each fold trains on all the rest
  model/features: binary_ngrams
grids:
  - {model: naive_bayes}
  - {model: svm, model.C: 0.1}
  - {model: nbsvm}
table:
  published:
    - {model: naive_bayes, data: mr, value: 79.0}
    - {model: svm, data: mr, value: 77.7}
    - {model: nbsvm, data: mr, value: 79.4}
