# Fall in a straight line towards 0
name: linear
