# Your own text for language models, a sentence a line: data.train=FILE
name: text
task: language_model
