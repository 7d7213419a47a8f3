# Stanford Sentiment Treebank, five classes (Socher et al. 2013)
name: sst5
train: corpus:sst/train.txt
dev: corpus:sst/dev.txt
test: corpus:sst/test.txt
format: trees
downloads:
  - file: sst/dev.txt
    url: https://raw.githubusercontent.com/neubig/nn4nlp-code/970d91a51664b3d91a9822b61cd76abea20218cb/data/trees/dev.txt
    sha256: 0e9336aed6e4730e19f58d00a77b3f0297efdb755f7b5e598c98a05e3f97ea40
  - file: sst/test.txt
    url: https://raw.githubusercontent.com/neubig/nn4nlp-code/970d91a51664b3d91a9822b61cd76abea20218cb/data/trees/test.txt
    sha256: 6e54806dee95cf80cd918e7dfb3f6770f6df24bf826f289a4d1f709e1c8f6761
  - file: sst/train.txt
    url: https://raw.githubusercontent.com/neubig/nn4nlp-code/970d91a51664b3d91a9822b61cd76abea20218cb/data/trees/train.txt
    sha256: e2f3f41b0b1e6d4dddc0effe3bfc2d27ed8928079aa9a03d652311614fc5feb7
