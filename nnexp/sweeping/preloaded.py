"""The fork server imports this module, so that its workers are born with these libraries.

Nothing here may open a store or touch a GPU, since neither survives a fork.
"""

from nnexp.utils.startup import preload

preload("nnexp.sweeping.execution")
preload("mlflow.store.tracking.sqlalchemy_store")
preload("sqlalchemy.dialects.sqlite")
preload("nnexp.models.scikit")
preload("sklearn.svm")
