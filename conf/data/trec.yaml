# TREC questions, six coarse classes (Li and Roth 2002)
name: trec
train: corpus:trec/TREC.train
test: corpus:trec/TREC.test
format: trec
encoding: cp1252
downloads:
  - file: trec/TREC.test
    url: https://raw.githubusercontent.com/harvardnlp/sent-conv-torch/d61ded09c99c0199d8c5bca946cd65864de2b296/data/raw/TREC.test
    sha256: 033f22c028c2bbba9ca682f68ffe204dc1aa6e1cf35dd6207f2d4ca67f0d0e8e
  - file: trec/TREC.train
    url: https://raw.githubusercontent.com/harvardnlp/sent-conv-torch/d61ded09c99c0199d8c5bca946cd65864de2b296/data/raw/TREC.train
    sha256: 9e4c8bdcaffb96ed61041bd64b564183d52793a8e91d84fc3a8646885f466ec3
