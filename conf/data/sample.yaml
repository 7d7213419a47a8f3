# Person or not: a small bundled sample of model-written opening sentences
name: sample
train: bundled:sample/train.labeled
test: bundled:sample/test.labeled
