# Penn Treebank for language models (Marcus et al. 1993, prepared by Mikolov)
name: ptb
task: language_model
train: corpus:ptb/train.txt
dev: corpus:ptb/valid.txt
test: corpus:ptb/test.txt
downloads:
  - file: ptb/test.txt
    url: https://raw.githubusercontent.com/neubig/nn4nlp-code/970d91a51664b3d91a9822b61cd76abea20218cb/data/ptb/test.txt
    sha256: dd65dff31e70846b2a6030a87482edcd5d199130cdcfa1f3dccbb033728deee0
  - file: ptb/train.txt
    url: https://raw.githubusercontent.com/neubig/nn4nlp-code/970d91a51664b3d91a9822b61cd76abea20218cb/data/ptb/train.txt
    sha256: fcea919f6cf83f35d4d00c6cbf08040d13d4155226340912e2fef9c9c4102cbf
  - file: ptb/valid.txt
    url: https://raw.githubusercontent.com/neubig/nn4nlp-code/970d91a51664b3d91a9822b61cd76abea20218cb/data/ptb/valid.txt
    sha256: c9fe6985fe0d4ccb578183407d7668fc6066c20700cb4cf87d8ff1cc34df1bf2
