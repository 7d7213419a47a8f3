# sst2, trained on every distinct labelled phrase and graded on sentences
defaults: [sst2, _self_]
name: sst2_phrases
phrases: true
