_target_: hydra_plugins.nnexp_sweeper.sweeper.NnexpSweeper
params: null
