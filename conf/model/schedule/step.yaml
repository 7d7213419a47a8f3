# Multiply the rate by factor every few epochs
name: step
factor: 0.5
every: 3
