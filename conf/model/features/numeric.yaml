# Texts that are numbers between spaces
name: numeric
