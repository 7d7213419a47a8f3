# How often each token occurs, as in the tutorial
name: counts
ngrams: 1
characters: null
weighting: count
min_count: 1
pair: compare
