"""Where the configs, sweeps and sample data that ship with nnexp lie."""

import time
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
IMPORTED_AT = time.time()

# A wheel holds them inside the package; a checkout, beside it.
_ROOT = PACKAGE / "_bundled" if (PACKAGE / "_bundled").is_dir() else PACKAGE.parent

CONF = _ROOT / "conf"
SWEEPS = _ROOT / "sweeps"
DATA = _ROOT / "data"
