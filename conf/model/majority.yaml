# Always the commonest class: the floor
name: majority
_target_: nnexp.models.majority.Majority
