# L-BFGS on the whole training set; takes no dropout
# L-BFGS, on all of train at once and without dropout
name: lbfgs
iterations: 10  # in an epoch
history: 10  # the past steps that it remembers
