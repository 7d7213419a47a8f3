"""These steps make a data set of few labels: described classes, cross-validated dev, and shots."""

import hashlib
import json
import logging
import random
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from nnexp.data.descriptions import class_text, read_descriptions
from nnexp.data.examples import Examples
from nnexp.data.label_cells import LabelColumn
from nnexp.data.labels import LabelRules
from nnexp.data.loading import Dataset, load_dataset, sampled, source_of
from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.utils.wording import listing, printable

log = logging.getLogger(__name__)


def load_described(
    settings: DataSettings, task: LabelRules, given: Mapping[str, Any] | None
) -> Dataset:
    """Load a data set with its classes' descriptions, which are enough to train on.

    A described class that train lacks gets its description as its one example, so that every model
    knows it. With neither labelled train nor labelled test, the test split is empty.
    """
    if not settings.label_descriptions:
        return load_dataset(settings, task, given)
    given = {split: table for split, table in (given or {}).items() if table is not None}
    descriptions = read_descriptions(settings.label_descriptions, settings.encoding)
    if settings.train or "train" in given:
        return _with_descriptions(load_dataset(settings, task, given), descriptions, settings)

    if len(descriptions) < 2:
        raise NnexpError(f"{printable(settings.label_descriptions)} needs two labels or more.")
    train = _as_examples(descriptions, task)
    if settings.test or "test" in given:
        uncut = settings.model_copy(update={"dev_folds": 2})  # which cuts no dev from train
        dataset = load_dataset(uncut, task, {**given, "train": train})
    else:
        dataset = Dataset(settings.name, task, train, None, Examples([]), _digest(descriptions))
    return replace(dataset, label_descriptions=descriptions, has_only_descriptions=True)


def cross_validated(dataset: Dataset, settings: DataSettings) -> Dataset:
    """Return the data set with its training examples as its dev split too."""
    train, dealing = dataset.train, [settings.dev_folds, settings.split_seed, dataset.grouping]
    # With `data.folds`, a hash must be the same for all of them, and so cannot be of one's train.
    examples = dataset.split_keys["dev"] if settings.folds else [train.texts, train.labels]
    return replace(
        dataset,
        dev=train,
        dev_folds=settings.dev_folds,
        fingerprint=_digest(dataset.fingerprint, dealing),
        split_keys={**dataset.split_keys, "dev": [_digest(examples, dealing)]},
    )


def drawn(dataset: Dataset, settings: DataSettings, seed: int) -> Dataset:
    """Return the data set with the training examples that `shots` or `train_size` ask for."""
    if settings.train_size == "auto":
        raise NnexpError("data.train_size=auto is several sizes. Give one, or run a sweep.")
    if settings.shots:
        sample = _with_shots(dataset, settings.shots, seed)
    else:
        sample = sampled(dataset, settings.train_size, seed)
    if sample.dev_folds and sample is not dataset:
        return replace(sample, dev=sample.train)
    return sample


def _with_shots(dataset: Dataset, shots: int, seed: int) -> Dataset:
    """Draw `shots` examples of each class, or all that it has. A seed's draws are nested."""
    train, generator = dataset.train, random.Random(seed)
    counts: Counter[str] = Counter()
    kept = []
    for i in sorted(range(len(train)), key=lambda _: generator.random()):
        classes = dataset.task.classes_of(train.labels[i]) or ("",)  # no label is a class too
        if any(counts[name] < shots for name in classes):
            kept.append(i)
        counts.update(classes)
    fingerprint = source_of(dataset.fingerprint) + _digest(dataset.fingerprint, "shots", shots)[:8]
    return replace(dataset, train=train.take(sorted(kept)), fingerprint=fingerprint)


def _with_descriptions(
    dataset: Dataset, descriptions: Mapping[str, str], settings: DataSettings
) -> Dataset:
    train, file = dataset.train, printable(settings.label_descriptions)
    if train.inputs.are_pairs:
        raise NnexpError("data.label_descriptions is for single texts, and this data has pairs.")
    descriptions = {dataset.label_names.get(name, name): d for name, d in descriptions.items()}
    classes = dataset.task.classes(train.labels)
    unseen = {name: text for name, text in descriptions.items() if name not in classes}
    if len(unseen) == len(descriptions):
        raise NnexpError(
            f"{file} describes {listing(unseen, 3)}, but the classes are {listing(classes, 3)}. "
            "Write each line as label<TAB>description or, to learn from it alone, use data=files "
            "and no data.train."
        )
    if unseen:
        log.warning(
            "%s describes classes that train lacks, so each description is its class's only "
            "example. Check the spelling of %s.",
            file,
            listing(unseen),
        )
        added = _as_examples(unseen, dataset.task)
        metadata = dict.fromkeys(train.metadata, ("",) * len(added)) | added.metadata
        train += Examples.from_clean(added.texts, added.labels, metadata, train.task)
    fingerprint = _digest(dataset.fingerprint, descriptions)
    return replace(dataset, train=train, label_descriptions=descriptions, fingerprint=fingerprint)


def _as_examples(descriptions: Mapping[str, str], task: LabelRules) -> Examples:
    texts = [class_text(name, description) or name for name, description in descriptions.items()]
    labels = task.read_labels(LabelColumn([(name,) for name in descriptions], place=str))
    ids = [f"description-{name}" for name in descriptions]
    return Examples.from_clean(texts, labels, {"id": ids}, task.name)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
