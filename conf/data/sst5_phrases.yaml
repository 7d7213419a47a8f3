# sst5, trained on every distinct labelled phrase and graded on sentences
defaults: [sst5, _self_]
name: sst5_phrases
phrases: true
