"""This module locates the configs, sweeps and sample data that ship with nnexp, and its cache."""

import os
import time
from pathlib import Path

from platformdirs import user_cache_path

PACKAGE = Path(__file__).resolve().parents[1]
IMPORTED_AT = time.time()  # a source file that is newer may differ from the code that runs

# A wheel holds them inside the package; a checkout, beside it.
_ROOT = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent

CONF = _ROOT / "conf"
SWEEPS = _ROOT / "sweeps"
DATA = _ROOT / "data"


def cache_home() -> Path:
    """Return the folder for files that can always be made again."""
    return Path(os.environ.get("NNEXP_CACHE_DIR") or user_cache_path("nnexp"))
