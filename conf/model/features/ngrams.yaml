# Counts of word unigrams and bigrams
name: ngrams
ngrams: 2
characters: null
weighting: count
min_count: 1
pair: compare
