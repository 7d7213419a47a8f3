# TF-IDF of word 1-2-grams beside character 2-5-grams
name: words_chars
ngrams: 2
characters: [2, 5]
weighting: tfidf
min_count: 2
pair: compare
