# TF-IDF of word unigrams and bigrams
name: tfidf
ngrams: 2
characters: null
weighting: tfidf
min_count: 1
pair: compare
