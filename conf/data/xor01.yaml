# XOR on inputs of 0 and 1, graded on its four training points
name: xor01
train: bundled:xor/bits.labeled
test: bundled:xor/bits.labeled
numeric: true
dev_fraction: 0
