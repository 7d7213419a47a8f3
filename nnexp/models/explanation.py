"""An answer is explained by leaving out each word in turn, and seeing how far the answer moves.

That needs nothing of a model but its scores, so it serves every model alike.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
import regex

from nnexp.data.examples import Inputs, Label, Pair
from nnexp.features.encoder import without_cache
from nnexp.utils.arrays import Array

if TYPE_CHECKING:
    from nnexp.models.predictor import Predictor

MOST_WORDS = 48
"""At most this many of a text's words are weighed one by one."""
_GROUPS, _GROUPS_KEPT = 24, 6
_MOST_CHARACTERS = 10_000
_SHORT_TEXT = 500
_CHARACTERS_AT_ONCE = 500_000
_EXAMPLES_AT_ONCE = 100

_PIECE = regex.compile(r"\w+(?:['’]\w+)*|\s+|\X")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]")
_WORD = regex.compile(r"[\p{Letter}\p{Number}\p{Other_Symbol}]")  # The last are mostly emoji.


class Explanation(TypedDict):
    """An Explanation has an answer, and the words that speak for and against it."""

    label: Label
    words: list[tuple[str, float]]


def pieces_of(text: str) -> list[str]:
    """Cut a text into its words and all that stands between them."""
    pieces: list[str] = []
    for piece in _PIECE.findall(text):
        if _UNSPACED.search(piece):
            from icu4py.breakers import WordBreaker  # which has dictionaries for such scripts

            pieces += WordBreaker(piece, "und")
        else:
            pieces.append(piece)
    return pieces


def explain(
    model: "Predictor[Any]", inputs: Inputs, labels: Sequence[Label] | None = None
) -> list[Explanation]:
    """Explain the model's answer for each of `inputs`, or else the `labels` that are given."""
    with without_cache():
        answers, scores = model.answer(inputs)
        labels = answers if labels is None else labels
        log_odds = model.task.log_odds(scores)
        directions = _directions(model, labels, log_odds)
        explanations: list[Explanation] = []
        for start in range(0, len(inputs), _EXAMPLES_AT_ONCE):
            batch = range(len(inputs))[start : start + _EXAMPLES_AT_ONCE]
            cases = [_Case.of(inputs, i, directions[i]) for i in batch]
            cases = [_shortened(model, case) for case in cases]
            for i, words in zip(batch, _weigh_words(model, cases), strict=True):
                explanations.append({"label": labels[i], "words": words})
    return explanations


@dataclass(frozen=True)
class _Case:
    """A case is an example to explain. Its answer is measured as `direction` · log odds."""

    texts: list[list[str]]  # the pieces of its text, or of both texts of its pair
    features: dict[str, str]
    direction: Array

    @classmethod
    def of(cls, inputs: Inputs, i: int, direction: Array) -> "_Case":
        texts = [pieces_of(text) for (text,) in Inputs([inputs[i]]).text_columns().values()]
        features = {name: cells[i] for name, cells in inputs.features.items()}
        return cls(texts, features, direction)

    @property
    def lengths(self) -> list[int]:
        return [sum(map(len, pieces)) for pieces in self.texts]

    def words(self) -> list[str]:
        """Return each word once, as it is first written. Case does not tell words apart."""
        words: dict[str, str] = {}
        for pieces in self.texts:
            for piece in filter(_WORD.search, pieces):
                words.setdefault(piece.casefold(), piece)
        return list(words.values())

    def without(self, words: Collection[str]) -> str:
        """Return the text or pair without these words, and without the gaps that they leave."""
        left_out = {word.casefold() for word in words}
        texts = []
        for pieces in self.texts:
            text = "".join(piece for piece in pieces if piece.casefold() not in left_out)
            texts.append(regex.sub(" {2,}", " ", text).strip())
        return Pair(*texts) if len(texts) == 2 else texts[0]

    def halves(self) -> list["_Case"]:
        """Return the case with each half of its longest text."""
        longest = int(np.argmax(self.lengths))
        text = "".join(self.texts[longest])
        middle = len(text) // 2
        middle = max(middle, text.find(" ", middle, middle + 100))
        halves = []
        for half in text[:middle], text[middle:]:
            texts = list(self.texts)
            texts[longest] = pieces_of(half)
            halves.append(replace(self, texts=texts))
        return halves


def _directions(model: "Predictor[Any]", labels: Sequence[Label], log_odds: Array) -> Array:
    """Return a row for each answer, with a 1 for each of its classes or for its number.

    What speaks for an answer that names no class is what speaks against the likeliest one.
    """
    if not model.classes:
        return np.ones_like(log_odds)
    directions = model.task.gold_scores(labels, model.classes).astype(float)
    classless = np.flatnonzero(~directions.any(axis=1))
    directions[classless, log_odds[classless].argmax(axis=1)] = -1
    return directions


def _shortened(model: "Predictor[Any]", case: _Case, limit: int = _MOST_CHARACTERS) -> _Case:
    """Halve a long text until it is within the limit, keeping the half that answers most alike.

    Where a model reads only the start of a text, that is the half that it read.
    """
    while max(case.lengths) > limit:
        halves = case.halves()
        whole, first, second = _log_odds(model, [(one, ()) for one in (case, *halves)])
        is_first_nearer = abs(first - whole).sum() <= abs(second - whole).sum()
        case = halves[0] if is_first_nearer else halves[1]
    return case


def _weigh_words(model: "Predictor[Any]", cases: Sequence[_Case]) -> list[list[tuple[str, float]]]:
    """Return each case's words that move its answer, with their weights, the strongest first."""
    words = [_likely_words(model, case) for case in cases]
    weights = _weights(model, cases, [[[word] for word in of_case] for of_case in words])
    weighed = []
    for case, its_words, its_weights in zip(cases, words, weights, strict=True):
        length = max(case.lengths)
        if length > _SHORT_TEXT and not its_weights.any():
            # A long text can leave a model so sure that no one word shows in its scores.
            weighed += _weigh_words(model, [_shortened(model, case, length - 1)])
            continue
        strongest = [i for i in np.argsort(-abs(its_weights), kind="stable") if its_weights[i]]
        weighed.append([(its_words[i], float(f"{its_weights[i]:.4g}")) for i in strongest])
    return weighed


def _likely_words(model: "Predictor[Any]", case: _Case) -> list[str]:
    """Return the words worth weighing: of too many, those in the groups that matter most."""
    words = case.words()
    while len(words) > MOST_WORDS:
        groups = [[words[i] for i in part] for part in np.array_split(range(len(words)), _GROUPS)]
        [weights] = _weights(model, [case], [groups])
        kept_count = max(_GROUPS_KEPT, MOST_WORDS // len(groups[0]))
        strongest = np.argsort(-abs(weights), kind="stable")[:kept_count]
        words = [word for i in sorted(strongest) for word in groups[i]]
    return words


def _weights(
    model: "Predictor[Any]", cases: Sequence[_Case], groups: Sequence[list[list[str]]]
) -> list[Array]:
    """Return, for each case, how far its answer falls without each of its groups of words."""
    variants = []
    for case, its_groups in zip(cases, groups, strict=True):
        variants += [(case, group) for group in ([], *its_groups)]
    ends = np.cumsum([1 + len(its_groups) for its_groups in groups])
    weights = []
    for case, log_odds in zip(cases, np.split(_log_odds(model, variants), ends[:-1]), strict=True):
        weights.append((log_odds[0] - log_odds[1:]) @ case.direction)
    return weights


def _log_odds(model: "Predictor[Any]", variants: Sequence[tuple[_Case, Collection[str]]]) -> Array:
    """Return the model's log odds for each case without its words. Its features stay the same."""
    step = _CHARACTERS_AT_ONCE // max(1 + sum(case.lengths) for case, _ in variants) + 1
    scores = []
    for start in range(0, len(variants), step):
        batch = variants[start : start + step]
        texts = [case.without(words) for case, words in batch]
        names = batch[0][0].features
        features = {name: tuple(case.features[name] for case, _ in batch) for name in names}
        scores.append(model.final_scores(Inputs(texts, features)))
    return model.task.log_odds(np.vstack(scores))
