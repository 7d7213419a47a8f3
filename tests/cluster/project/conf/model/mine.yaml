name: mine
_target_: word_counts.WordCounts
wants_gpu: false
is_deaf: false
