# Whether each word unigram and bigram occurs
name: binary_ngrams
ngrams: 2
characters: null
weighting: binary
min_count: 1
pair: compare
