"""The look of a file's rows leads to advice and warnings, but never to how they are read."""

from collections.abc import Sequence
from statistics import fmean

from nnexp.data.cells import is_number
from nnexp.data.formats.columns import name_key
from nnexp.errors import how_to_set

Rows = Sequence[Sequence[str]]
"""These rows are all of one width, and their cells are stripped."""

_MOST_COLUMNS = 12
_WORDS_IN_PROSE = 3


def advice_to_name_columns(rows: Rows, **further: str) -> str:
    """Suggest the keys that would read these rows, which have no header, and any `further` ones."""
    names, keys = guess_names(rows), {}
    if "pair" in names:
        keys["pair_column"] = "pair"
    if "title" in names:
        keys["text_column"] = "[title,text]"
    if "label" in names and _are_measurements([row[names.index("label")] for row in rows]):
        keys["task"] = "regression"
    example = how_to_set("columns", f"[{','.join(names)}]", **keys, **further)
    return f"name the columns in order, such as {example}."


def guess_names(rows: Rows) -> list[str]:
    """Name each column `text`, `pair`, `title`, `label` or `other`, by what it holds."""
    columns = list(zip(*rows, strict=True))
    if not 0 < len(columns) <= _MOST_COLUMNS:
        return ["text", "label", "…"]
    names = ["other"] * len(columns)
    sizes = [sum(map(len, column)) for column in columns]
    *others, longest = sorted(range(len(columns)), key=sizes.__getitem__)
    names[longest] = "text"
    if len(others) > 1 and _is_prose(columns[others[-1]]):
        second = others.pop()
        if 3 * sizes[second] < sizes[longest]:
            names[second] = "title"
        else:
            names[min(second, longest)], names[max(second, longest)] = "text", "pair"
    if "pair" in names:  # Beside pairs, a column of scores is seldom anything but the label.
        others = [i for i in others if _are_measurements(columns[i])] or others
    if others:
        least_varied = min(others, key=lambda i: len(set(columns[i])))
        names[least_varied] = "label"
    return names


def has_label_last(rows: Rows) -> bool:
    """Say whether rows of two cells are surely a text and then its label."""
    if len(rows) < 3 or guess_names(rows) != ["text", "label"]:
        return False
    texts, labels = zip(*rows, strict=True)
    are_texts = _is_prose(texts) and not _repeats(texts)
    return are_texts and (_repeats(labels) or _mean_words(labels) <= 1)


def starts_with_header(rows: Rows, given_names: Sequence[str]) -> bool:
    """Say whether the first row consists of names, and is unlike the rows below it."""
    if len(rows) == 1:
        return False
    columns = [(name, cells) for name, *cells in zip(*rows, strict=True)]
    for name, cells in columns:
        if is_number(name) or len(name.split()) > _WORDS_IN_PROSE or (name and name in cells):
            return False
    repeats_a_name = set(map(name_key, rows[0])) & set(map(name_key, given_names))
    heads_numbers = any(name and all(map(is_number, cells)) for name, cells in columns)
    # Where labels do not repeat, a new one proves nothing, and the text must stand out more.
    ratio = 2 if any(_repeats(cells) for _, cells in columns) else 4
    heads_texts = any(0 < ratio * len(name.split()) <= _mean_words(c) for name, c in columns)
    return bool(repeats_a_name) or heads_numbers or heads_texts


def are_labels(lines: Sequence[str]) -> bool:
    """Say whether a file's lines are short, and each comes again and again."""
    return len(lines) >= 4 * len(set(lines)) > 4 and _mean_words(lines) < _WORDS_IN_PROSE


def _is_prose(cells: Sequence[str]) -> bool:
    return _mean_words(cells) >= _WORDS_IN_PROSE and 4 * len(set(cells)) > len(cells)


def _repeats(cells: Sequence[str]) -> bool:
    return 3 * len(set(cells)) <= 2 * len(cells)


def _are_measurements(cells: Sequence[str]) -> bool:
    has_fractions = any(cell.replace(",", ".").partition(".")[2].strip("0") for cell in cells)
    return has_fractions and all(map(is_number, cells))


def _mean_words(cells: Sequence[str]) -> float:
    return fmean(len(cell.split()) for cell in cells)
