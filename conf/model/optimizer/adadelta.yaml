# Adadelta
name: adadelta
rho: 0.9
