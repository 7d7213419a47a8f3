"""This part marks the words behind the leading model's answers, and finds each class's own."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain, groupby, islice, zip_longest
from typing import Any, NamedTuple

from nnexp.data.examples import Inputs, Label, features_in
from nnexp.errors import NnexpError
from nnexp.models.explanation import MOST_WORDS, explain, pieces_of
from nnexp.models.folder import load_model
from nnexp.report.chapter import Chapter
from nnexp.runs.keys import natural_order
from nnexp.tracking.run import Artifact, Run, Tag
from nnexp.utils.grouping import group_by

# The marks and the telling words each get about this long, at the speed that the run logged.
_SECONDS = 15
_USUAL_TEXTS_PER_SECOND = 1000
_MOST_SAMPLED, _MOST_TELLING, _MOST_MARKED = 1500, 8, 6
_CHARACTERS_SHOWN, _CHARACTERS_UNFOLDED, _CHARACTERS_IN_A_WORD = 400, 50_000, 5
# A word is averaged as if it had also counted for nothing in this many more texts.
_SHRINKAGE = 3

Words = list[tuple[str, float]]


class Piece(NamedTuple):
    """A Piece is a word or a stretch of a text. The strongest word's `strength` is 1 or -1."""

    text: str
    strength: float


class MarkedText(NamedTuple):
    """A MarkedText has a start that shows, a rest that unfolds, and a count of what is cut off."""

    start: list[Piece]
    rest: list[Piece]
    characters_cut: int


class Explainer:
    """An Explainer explains the stored answers of a chapter's first model, within a budget."""

    def __init__(self, chapter: Chapter) -> None:
        self._chapter = chapter
        cell, self._predictions = next(iter(chapter.predictions.items()))
        self.model = cell.short_name
        folds = zip(chapter.first_seeds(cell), chapter.predictions_by_fold[cell], strict=True)
        self._run_of = [run for run, part in folds for _ in range(len(part))]
        columns = chapter.diagnostics.get("columns", {})
        self.pair_names = columns.get("text", "first"), columns.get("pair", "second")
        self._speed = cell.median_logged("test/texts_per_second") or _USUAL_TEXTS_PER_SECOND
        self.is_slow = self._speed < _USUAL_TEXTS_PER_SECOND
        self._seconds_left = float(_SECONDS)
        self._models: dict[str, Any] = {}
        self._words: dict[int, Words] = {}

    @cached_property
    def obstacle(self) -> str:
        """Return why the model cannot be asked, or "" if it can."""
        try:
            self._model_of(self._run_of[0])
        except NnexpError as error:
            return str(error)
        return ""

    def marked(self, positions: Sequence[int]) -> list[list[MarkedText]]:
        """Return each example's text, or both texts of its pair, with their words' strengths."""
        new = [i for i in positions if i not in self._words]
        answers = self._affordable([(i, self._predictions.predicted[i]) for i in new])
        self._words.update(zip((i for i, _ in answers), self._explain(answers), strict=True))
        marked = []
        for i in positions:
            texts = Inputs([self._predictions.text[i]]).text_columns().values()
            marked.append([_marked(text, self._words.get(i, [])) for (text,) in texts])
        return marked

    @cached_property
    def telling_words(self) -> dict[str, list[str]]:
        """Return the words that speak most for each class, in a sample of its right answers."""
        task, predictions = self._chapter.task, self._predictions
        by_class = defaultdict(list)
        for i in predictions.is_right.nonzero()[0].tolist():
            label = predictions.predicted[i]
            for name in task.classes_of(label):
                only_that = task.rename(label, {name: name}.get)
                by_class[name].append((i, only_that))
        in_turns = filter(None, chain.from_iterable(zip_longest(*by_class.values())))
        self._seconds_left += _SECONDS
        answers = self._affordable(islice(in_turns, _MOST_SAMPLED))

        weights: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for (_, label), words in zip(answers, self._explain(answers), strict=True):
            for word, weight in words:
                weights[task.classes_of(label)[0]][word.lower()].append(weight)
        return {name: _telling(weights[name]) for name in sorted(weights, key=natural_order)}

    def _affordable(self, answers: Iterable[tuple[int, Label]]) -> list[tuple[int, Label]]:
        """Return the answers that there is time to explain, and count that time as spent."""
        affordable = []
        for i, label in answers:
            words = len(self._predictions.text[i]) / _CHARACTERS_IN_A_WORD
            seconds = min(2 + words, 2 * MOST_WORDS) / self._speed
            if seconds <= self._seconds_left:
                self._seconds_left -= seconds
                affordable.append((i, label))
        return affordable

    def _explain(self, answers: Sequence[tuple[int, Label]]) -> list[Words]:
        """Ask the model that gave each answer. If it cannot be asked, `obstacle` says why."""
        if self.obstacle:
            return [[] for _ in answers]
        columns = features_in(self._predictions.metadata)
        words: dict[tuple[int, Label], Words] = {}
        for part in group_by(answers, lambda answer: self._run_of[answer[0]].id).values():
            positions, labels = zip(*part, strict=True)
            features = {name: tuple(cells[i] for i in positions) for name, cells in columns.items()}
            inputs = Inputs([self._predictions.text[i] for i in positions], features)
            try:
                explained = explain(self._model_of(self._run_of[positions[0]]), inputs, labels)
            except NnexpError as error:
                self.obstacle = str(error)
                break
            words.update(zip(part, (one["words"] for one in explained), strict=True))
        return [words.get(answer, []) for answer in answers]

    def _model_of(self, run: Run) -> Any:
        if not run.has_model:
            raise NnexpError(f"It has no stored model. {run.tags[Tag.NO_MODEL]}")
        if run.id not in self._models:
            with self._chapter.store.artifact(run, Artifact.MODEL) as folder:
                self._models[run.id] = load_model(folder, trust_code=self._chapter.trust_code)
        return self._models[run.id]


def explainer_of(chapter: Chapter) -> Explainer | None:
    has_labels = chapter.task.has_labels and chapter.predictions
    return Explainer(chapter) if has_labels else None


def _marked(text: str, words: Words) -> MarkedText:
    """Put a text on one line, and mark its strongest words."""
    strengths = {}
    for word, weight in words[:_MOST_MARKED]:
        strength = weight / abs(words[0][1])
        if abs(strength) >= 0.2:
            strengths[word.casefold()] = strength

    def pieces(part: str) -> list[Piece]:
        runs = groupby(pieces_of(part), lambda piece: strengths.get(piece.casefold(), 0))
        return [Piece("".join(run), strength) for strength, run in runs]

    text = " ".join(text.split())
    fold = _CHARACTERS_SHOWN
    if len(text) > fold:  # Fold it after a word, if one ends near.
        fold = text.rfind(" ", fold - 40, fold) + 1 or fold
    start, rest = text[:fold], text[fold:_CHARACTERS_UNFOLDED]
    return MarkedText(pieces(start), pieces(rest), len(text) - len(start) - len(rest))


def _telling(weights: dict[str, list[float]]) -> list[str]:
    means = {word: sum(seen) / (len(seen) + _SHRINKAGE) for word, seen in weights.items()}
    strongest = sorted(means, key=lambda word: -means[word])[:_MOST_TELLING]
    return [word for word in strongest if means[word] > 0.1 * means[strongest[0]] > 0]
