# Adam
name: adam
