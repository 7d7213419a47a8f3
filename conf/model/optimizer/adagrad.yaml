# Adagrad, touching only the embeddings that a batch uses
name: adagrad
