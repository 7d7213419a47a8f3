# model.lr throughout
name: constant
