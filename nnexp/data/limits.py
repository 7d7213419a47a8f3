"""Bounds far above real use, past which input is refused rather than waited for."""

MAX_EXAMPLE_CHARACTERS = 10_000_000
MAX_CLASSES = 10_000
MAX_NESTING = 200
MAX_FOLDS = 100

TOO_LONG = f"is over the limit of {MAX_EXAMPLE_CHARACTERS:,} characters for one example."
TOO_DEEP = f"is nested deeper than the limit of {MAX_NESTING} levels."
