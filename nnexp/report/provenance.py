"""Where the numbers came from: the data, the commands, the versions, and what failed."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from nnexp.errors import NnexpError
from nnexp.report.chapter import Chapter
from nnexp.tables.table import Table
from nnexp.tracking.run import Artifact, Run, Status, Tag
from nnexp.tracking.store import Store
from nnexp.utils.grouping import group_by


def data_facts(chapter: Chapter) -> dict[str, Any]:
    """What was found in the data, with its labels from the commonest down."""
    if not (found := chapter.diagnostics):
        return {}
    run = chapter.leader.runs[0]
    labels: Counter[str] = Counter()
    for split in found["splits"].values():
        labels.update(split.get("labels") or {})
    by_size = [name for name, _ in labels.most_common()]
    summaries = {name: chapter.task.summary(split) for name, split in found["splits"].items()}
    return found | {
        "labels": by_size,
        "label_summaries": {name: summary for name, summary in summaries.items() if summary},
        "learnt": chapter.examples_learnt(chapter.leader),
        "fold": run.fold,
        "fingerprint": run.fingerprint,
    }


def commands(table: Table) -> Counter[str]:
    """Each command behind the table, oldest first, with the number of runs that it made."""
    runs = sorted(
        (run for c in table.cells for run in c.candidates if not run.failed),
        key=lambda run: run.started,
    )
    return Counter(run.tags[Tag.COMMAND] for run in runs if Tag.COMMAND in run.tags)


def versions(store: Store, table: Table) -> dict[str, dict[str, list[str]]]:
    """Name → version → the models that ran with it, or no models where all versions agree."""
    chosen = (run for cell in table.cells for run in cell.runs)
    launches = {(run.model, run.code, run.tags.get(Tag.LAUNCH)): run for run in chosen}
    found = [
        (name, version, run.model)
        for run in launches.values()
        for name, version in _versions_of(store, run).items()
    ]
    result = {}
    for name, entries in group_by(found, lambda entry: entry[0]).items():
        by_version = group_by(entries, lambda entry: entry[1])
        result[name] = {
            version: sorted({model for *_, model in users}) if len(by_version) > 1 else []
            for version, users in by_version.items()
        }
    return result


def failures(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """Failed and killed runs by their reason."""
    ended = (r for r in runs if r.status in (Status.FAILED, Status.KILLED) and not r.deleted)
    failed = (run for run in ended if not run.was_stopped_early)
    return group_by(failed, lambda run: run.tags.get(Tag.REASON, "No reason was recorded."))


def _versions_of(store: Store, run: Run) -> dict[str, str]:
    try:
        return store.read_json(run, Artifact.VERSIONS)
    except NnexpError:
        return {}  # the table's notes say when artifacts are missing
