# Multiply the rate by factor whenever the watched loss rises
name: decay_on_increase
factor: 0.5
watch: train_loss
