"""The expected calibration error on test of each row of `strong`, in the store at hand."""

from nnexp.evaluation.predictions import ClassPredictions
from nnexp.report.classes import Reliability
from nnexp.tables.shape import TableShape
from nnexp.tables.table import read_table
from nnexp.tracking.store import Store


def main() -> None:
    store = Store.open()
    for cell in read_table(store, ["strong"], TableShape()).cells:
        said = store.predictions(run := cell.runs[0], "test", with_scores=True)
        assert isinstance(said, ClassPredictions)
        print(f"{cell.place.data:<16}{run.model:<16}{Reliability.of(said).expected_error:.3f}")


if __name__ == "__main__":
    main()
