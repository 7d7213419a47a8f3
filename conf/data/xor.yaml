# XOR on inputs of 1 and -1, graded on its four training points
name: xor
train: bundled:xor/signs.labeled
test: bundled:xor/signs.labeled
numeric: true
dev_fraction: 0
