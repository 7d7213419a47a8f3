# Wikipedia sentences for language models (Neubig's NLP Programming Tutorial)
name: wiki_en
task: language_model
train: corpus:nlptutorial/wiki-en-train.word
test: corpus:nlptutorial/wiki-en-test.word
downloads:
  - file: nlptutorial/wiki-en-test.word
    url: https://raw.githubusercontent.com/neubig/nlptutorial/8c26f6b99d6262496baa3b271d75ef96cc1c1a84/data/wiki-en-test.word
    sha256: 2983da89b3cf7a653b27a4654d81fa5d97e6a2dc77465775e45302ea6cccb65c
  - file: nlptutorial/wiki-en-train.word
    url: https://raw.githubusercontent.com/neubig/nlptutorial/8c26f6b99d6262496baa3b271d75ef96cc1c1a84/data/wiki-en-train.word
    sha256: 764bc9a2d17a4f5e2eea2f34af2264e52d32f251e61efabb9b475aecef71c4a9
