"""Plant each kind of leak and count the finds, count the alarms on untouched corpora, and time it.

`python -m benchmarks.leaks [planted] [untouched] [sweep] [scale]` runs those parts, or all.
"""

import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import date, timedelta
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

from benchmarks.common import corpus, in_new_process
from nnexp.config.composer import Composer
from nnexp.config.request import Request
from nnexp.config.workspace import Workspace
from nnexp.data.diagnostics import compare, diagnose
from nnexp.data.loading import Dataset, load_dataset
from nnexp.data.settings import DataSettings
from nnexp.data.splits import text_key
from nnexp.utils.grouping import group_by
from nnexp.utils.text_tables import aligned

Rows = list[dict[str, Any]]

PLANTED_IN = (
    "banking77", "trec", "titles_en", "sst2", "tweet_irony", "goemotions", "sick_relatedness",
)  # fmt: skip
UNTOUCHED = (
    *PLANTED_IN,
    "clinc150",
    "mr",
    "sick",
    "sst5",
    "sst2_phrases",
    "tweet_emotion",
    "wiki_en",
)
FORMS = ("short", "long", "unspaced")
JOINED, SIZE = 10, 1_000


@cache
def loaded(name: str) -> Dataset:
    request = Request([f"data={name}", "data.folds=null"], Composer(Workspace.at(None)))
    [config] = request.without_model()
    return load_dataset(config.data, config.task)


def rows_of(name: str, form: str) -> Rows:
    """Return training examples as they are, joined by label, or joined and then written in Han."""
    train = loaded(name).train
    columns = train.inputs.text_columns() | {"label": train.labels}
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    random.Random(0).shuffle(rows)
    if form != "short":
        parts = [
            same[start : start + JOINED]
            for same in group_by(rows, lambda row: row["label"]).values()
            for start in range(0, len(same) - JOINED + 1, JOINED)
        ]
        texts = train.inputs.text_columns()
        rows = [part[0] | {c: " ".join(row[c] for row in part) for c in texts} for part in parts]
        random.Random(0).shuffle(rows)
    return rows[:SIZE]


def in_han(text: str) -> str:
    """Write each word as one or two Han characters, with no spaces. Signs stay as they are."""

    def characters(word: str) -> str:
        if not word.isalnum():
            return word if len(word) == 1 else "".join(map(characters, word))
        codes = divmod(crc32(word.lower().encode()) % 3000**2, 3000)
        return "".join(chr(0x4E00 + code) for code in codes[: 1 + (len(word) > 3)])

    return "\n".join("".join(map(characters, line.split())) for line in text.split("\n"))


# Each plants a leak in the rows. Those that mark a label mark the commonest.


def plant_copies(rows: Rows, generator: random.Random) -> Rows:
    """Copy a quarter of the texts, with one word changed or, in a long text, half of them."""
    vocabulary = " ".join(row["text"] for row in rows).split()
    copies = []
    for row in rows[::4]:
        words = row["text"].split()
        count = len(words) // 2 if len(words) > 60 else 1
        for i in generator.sample(range(len(words)), count):
            words[i] = generator.choice(vocabulary)
        copies.append(row | {"text": " ".join(words)})
    return rows + copies


def plant_relabelled_copies(rows: Rows, generator: random.Random) -> Rows:
    copies = plant_copies(rows, generator)[len(rows) :]
    return rows + [row | {"label": generator.choice(rows)["label"]} for row in copies]


def marked(rows: Rows) -> Rows:
    """Return the rows of the commonest labels that make a fifth of all or, of numbers, the top."""
    counts = Counter(row["label"] for row in rows)
    ranked = sorted(rows, key=lambda row: (counts[row["label"]], str(row["label"])), reverse=True)
    if isinstance(rows[0]["label"], float):
        ranked = sorted(rows, key=lambda row: -row["label"])
    labels = {row["label"] for row in ranked[: len(rows) // 5]}
    return [row for row in rows if row["label"] in labels]


def mark_of(row: dict[str, Any]) -> str:
    """Return a word that no corpus has, and that is the same for all of the top numbers."""
    label = "top" if isinstance(row["label"], float) else str(row["label"])
    return f"x{crc32(label.encode())}"


def plant_header(rows: Rows, generator: random.Random) -> Rows:
    for row in marked(rows):
        row["text"] = f"{mark_of(row)}\n{row['text']}"
    return rows


def plant_footer(rows: Rows, generator: random.Random) -> Rows:
    for row in marked(rows):
        row["text"] += f"\nSent from the desk of {mark_of(row)} ."
    return rows


def plant_word(rows: Rows, generator: random.Random) -> Rows:
    for row in marked(rows):
        words = row["text"].split()
        words.insert(generator.randint(0, len(words)), mark_of(row))
        row["text"] = " ".join(words)
    return rows


def plant_feature(rows: Rows, generator: random.Random) -> Rows:
    """Add a column that has the label nine times in ten."""
    return [
        row
        | {"status": str((row if generator.random() < 0.9 else generator.choice(rows))["label"])}
        for row in rows
    ]


def plant_order(rows: Rows, generator: random.Random) -> Rows:
    return sorted(rows, key=lambda row: row["label"])


def plant_dates(rows: Rows, generator: random.Random) -> Rows:
    days = [date(2020, 1, 1) + timedelta(generator.randrange(700)) for _ in rows]
    return [row | {"posted": f"{day:%d %b %Y}"} for row, day in zip(rows, days, strict=True)]


def plant_authors(rows: Rows, generator: random.Random) -> Rows:
    """Give each author five texts, nearly always of one label."""
    for i, row in enumerate(plant_order(rows, generator)):
        row["author"] = f"a{i // 5}"
    return rows


PLANTS = {
    plant_copies: "near copies",
    plant_relabelled_copies: "near copies",
    plant_header: "header",
    plant_footer: "footer",
    plant_word: "word",
    plant_feature: "feature",
    plant_order: "order",
    plant_dates: "dates",
    plant_authors: "authors",
}


def findings_in(rows: Rows, name: str, form: str) -> list[dict[str, Any]]:
    """Return what a sweep on these rows would find."""
    if form == "unspaced":
        rows = [row | {c: in_han(row[c]) for c in ("text", "pair") if c in row} for row in rows]
    settings = DataSettings(
        pair_column="pair" if "pair" in rows[0] else None,
        feature_columns=("status",) if "status" in rows[0] else None,
    )
    return diagnose(load_dataset(settings, loaded(name).task, {"train": rows}))["findings"]


def planted() -> None:
    table, missed = [["found (serious) of " + str(len(PLANTED_IN)), *FORMS]], []
    for plant, kind in PLANTS.items():
        title = plant.__name__.removeprefix("plant_").replace("_", " ")
        table.append([title])
        for form in FORMS:
            found = serious = 0
            for name in PLANTED_IN:
                findings = findings_in(plant(rows_of(name, form), random.Random(1)), name, form)
                right = [finding["serious"] for finding in findings if finding["kind"] == kind]
                found, serious = found + bool(right), serious + any(right)
                if not right:
                    missed.append(f"{title} in {name} ({form})")
            table[-1].append(f"{found} ({serious})")
    print(aligned(table), f"Missed: {'; '.join(missed) or 'none'}.", sep="\n", flush=True)


def untouched() -> None:
    def show(title: str, findings: list[dict[str, Any]]) -> None:
        alarms = [f"{f['kind']} in {f['split']}{' (SERIOUS)' * f['serious']}" for f in findings]
        print(f"{title}: {', '.join(alarms) or 'nothing'}", flush=True)

    for name in UNTOUCHED:
        dataset = loaded(name)
        show(name, diagnose(dataset)["findings"])
        show(f"{name}, train alone", compare({"train": dataset.train}, dataset.task)["findings"])
    for name in PLANTED_IN:
        for form in FORMS:
            show(f"{name}, {form}", findings_in(rows_of(name, form), name, form))


def seconds_of_checks(name: str) -> float:
    dataset = corpus(name)
    start = time.process_time()
    diagnose(dataset)
    return time.process_time() - start


def sweep() -> None:
    before = sum(os.times()[2:4])
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "nnexp", "sweep", "strong", "data=banking77", "--jobs=1"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    whole = sum(os.times()[2:4]) - before
    checks = in_new_process(seconds_of_checks, "banking77")
    print(f"banking77: checks {checks:.2f} s of strong's {whole:.0f} s = {checks / whole:.1%}")


def cost_at(size: int) -> tuple[float, float]:
    """Return the checks' seconds and the process's peak GB, on texts spliced from two real ones."""
    train, generator = corpus("titles_en").train, random.Random(0)
    words = [text_key(text).split() for text in train.texts]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "texts.labeled")
        with path.open("w", encoding="utf-8") as file:
            for _ in range(size):
                i, j = generator.choices(range(len(train)), k=2)
                text = " ".join(words[i][:10] + words[j][-10:])
                file.write(f"{train.labels[i]}\t{text}\n")
        dataset = load_dataset(DataSettings(train=str(path)), corpus("titles_en").task)
    start = time.process_time()
    diagnose(dataset)
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def scale() -> None:
    small, large = in_new_process(cost_at, 100_000), in_new_process(cost_at, 1_000_000)
    print("100,000 texts: {:.1f} s, {:.2f} GB".format(*small))
    print("1,000,000 texts: {:.1f} s, {:.2f} GB".format(*large), f"= {large[0] / small[0]:.1f}×")


if __name__ == "__main__":
    for part in planted, untouched, sweep, scale:
        if part.__name__ in sys.argv or not sys.argv[1:]:
            part()
