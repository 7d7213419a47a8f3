"""The majority baseline has one answer, so it costs little however many classes there are."""

import re
import subprocess
import sys

import numpy as np
import pytest

import nnexp
from nnexp.evaluation.score_metrics import LOG_LOSS, ROC_AUC
from nnexp.models.majority import Majority
from nnexp.models.predictor import Predictor
from nnexp.models.toy_data import rated, skewed, tagged

TRAIN = """
import nnexp
nnexp.train("model=majority", train="many.csv")
print(open("/proc/self/status").read())
"""


@pytest.mark.parametrize("data", [skewed(30, 10), tagged(40, 3), rated(40)])
def test_it_grades_as_any_model_would(data):
    model = Majority().fit(data, data)
    quick, plain = model.grade(data), Predictor.grade(model, data)
    assert quick.columns() == plain.columns()
    assert np.array_equal(quick.take([3, 1]).model_scores(), plain.take([3, 1]).model_scores())
    for metric in [LOG_LOSS, ROC_AUC] if model.classes else []:
        assert metric.value(quick) == metric.value(plain)


def test_its_one_stored_row_is_read_as_a_row_for_each_example(here):
    model = nnexp.train("model=majority", train=skewed(30, 10)).model
    stored = here.store.predictions(here.runs()[0], "test", with_scores=True)
    assert stored.model_scores() == pytest.approx(model.predict_proba(stored.text))


@pytest.mark.full
@pytest.mark.skipif(sys.platform != "linux", reason="It reads its peak memory from /proc.")
def test_ten_thousand_classes_take_little_memory_and_disk(here):
    rows = "".join(f"text {i},c{i % 10_000}\n" for i in range(50_000))
    here.write("many.csv", f"text,label\n{rows}")
    printed = subprocess.check_output([sys.executable, "-c", TRAIN], text=True)
    peak_bytes = 1024 * int(re.search(r"VmHWM:\s*(\d+)", printed)[1])
    assert peak_bytes < 800e6  # what one split's scores would take, for each example and class
    assert sum(file.stat().st_size for file in here.folder.glob("mlruns/**/*")) < 20e6
