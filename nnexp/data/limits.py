"""Bounds far above real use, past which input is refused rather than waited for."""

MAX_EXAMPLE_CHARACTERS = 10_000_000
MAX_CORPUS_BYTES = 2_000_000_000
MAX_CORPUS_LINES = 20_000_000
BLANK_BLOCK_BYTES = 1_000_000
MAX_WORKBOOK_BYTES = 500_000_000
MAX_SHEET_ROWS = 1_048_576
MAX_CLASSES = 10_000
MAX_NESTING = 200
MAX_FOLDS = 100
MAX_NUMBER = 1e30

TOO_LONG = f"is over the limit of {MAX_EXAMPLE_CHARACTERS:,} characters for one example."
TOO_DEEP = f"is nested deeper than the limit of {MAX_NESTING} levels."
TOO_LARGE = (
    f"it is over the limit for a corpus, which is {MAX_CORPUS_BYTES / 1e9:g} GB unpacked and "
    f"{MAX_CORPUS_LINES:,} lines or rows. Use a sample of it."
)
EMPTY = "there are no examples: it is empty, or holds only a header."
