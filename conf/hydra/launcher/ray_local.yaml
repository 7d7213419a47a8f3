# Ray on this machine alone, with no dashboard and no search for accelerators
defaults: [ray, _self_]
ray:
  init:
    address: local
    include_dashboard: false
    num_gpus: 0
    resources: {TPU: 0}
