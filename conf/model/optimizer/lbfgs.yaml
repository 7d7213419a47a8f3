# L-BFGS on the whole training set; takes no dropout
name: lbfgs
iterations: 10
history: 10
