"""MLflow loads an nnexp model through this file, a copy of which lies in every logged model.

A process imports it once for all its models, so each format's has a name of its own. It runs with
whichever nnexp is installed, so the two names that it imports must never move.
"""

import sys
from pathlib import Path
from typing import Any


def _load_pyfunc(path: str) -> Any:
    # Last on the path, so that an installed nnexp is never shadowed by this partial copy.
    sys.path.append(str(Path(path, "code", "source.zip").resolve()))
    from nnexp.models.folder import load_model

    # This comes first, so that an nnexp too old for the model says so.
    model = load_model(Path(path), trust_code=True)
    from nnexp.tracking.serving import ServedModel

    return ServedModel(model)
