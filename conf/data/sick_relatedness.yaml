# Sentence pairs, rated from 1 to 5 for how related they are (Marelli et al. 2014)
defaults: [sick, _self_]
name: sick_relatedness
task: regression
label_column: relatedness_score
metric: pearson
