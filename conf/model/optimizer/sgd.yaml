# Stochastic gradient descent
name: sgd
momentum: 0.0
