# Adadelta
name: adadelta
rho: 0.9  # the share of its running averages that each step keeps
