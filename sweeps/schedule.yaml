# Exercise: does a falling learning rate help?
every:
  model: mlp
  seed: [0, 1, 2]
  model.lr: 0.1
  model/schedule: [constant, decay_on_increase, step, linear, cosine]
table: {rows: [model, model/schedule], extras: [dev]}
