# Fall along half a cosine towards 0
name: cosine
