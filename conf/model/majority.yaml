# Always the commonest class, or the mean number: the floor
name: majority
_target_: nnexp.models.majority.Majority
