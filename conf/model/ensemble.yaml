# Several models, weighed on dev; in a sweep, the sweep's best ones
name: ensemble
_target_: nnexp.models.ensemble.Ensemble
members:
  - {name: nbsvm, _target_: nnexp.models.naive_bayes.Nbsvm}
  - {name: svm, _target_: nnexp.models.scikit.Svm}
  - {name: mlp, _target_: nnexp.models.mlp.Mlp}
leave_out: []  # the names of models that a sweep must not make members
class_weight: null
