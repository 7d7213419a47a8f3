# A language model: interpolated Kneser-Ney
name: ngram_lm
_target_: nnexp.models.ngram_lm.NgramLm
order: 5
tokenizer: whitespace
lowercase: false
