# Five model families and the majority floor, at their defaults
every: {seed: [0, 1, 2]}
grids:
  - {model: [majority, perceptron, svm, logreg, mlp, dan]}
  - {only_if: data.task=regression, model: ridge}
