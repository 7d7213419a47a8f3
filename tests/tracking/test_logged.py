"""What a run logs beside its scores."""

import re
import time

import pytest

from nnexp.features.terms import Terms
from nnexp.lookup import find_run
from nnexp.models.folder import MODEL_FILES
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking.pages import confusion_page, description
from nnexp.tracking.run import Artifact, Tag
from tests.lab import Lab
from tests.support import as_labeled, topics


@pytest.fixture
def data(here):
    here.write("all.labeled", as_labeled(topics(100)))
    return ["data=files", "data.train=all.labeled"]


@pytest.mark.full
def test_speed_counts_cached_features_and_an_ensembles_members(here, command, data, monkeypatch):
    transform = Terms.transform
    monkeypatch.setattr(Terms, "transform", lambda *given: time.sleep(0.2) or transform(*given))
    here.write("sweeps/s.yaml", "grids: [{model: [naive_bayes, online_perceptron, ensemble]}]")
    command("sweep", "s", *data, "model/features=counts", "hydra/launcher=basic")
    seconds = {run.model: 20 / run.metrics["test/texts_per_second"] for run in here.runs()}
    ensemble = seconds.pop("ensemble")
    assert min(seconds.values()) >= 0.2
    assert ensemble > sum(seconds.values())


def test_a_models_size_is_that_of_its_own_files(here, command, data):
    command("train", "model=naive_bayes", *data)
    [run] = here.runs()
    with here.store.artifact(run, "model") as folder:
        own = sum((folder / name).stat().st_size for name in MODEL_FILES)
    assert run.metrics["train/model_bytes"] == own


@pytest.mark.full
def test_runs_take_distinct_colours_within_a_sweep_and_across_commands(here, command):
    command("sweep", "baselines", "model=majority", "seed=range(4)", "hydra/launcher=basic")
    for seed in 8, 9:
        command("train", "model=majority", "experiment=baselines", f"seed={seed}")
    assert len({run.tags[Tag.COLOUR] for run in here.runs()}) == 6


def test_a_sweeps_page_has_its_table_and_keeps_the_users_notes(here, command):
    sweep = ["sweep", "baselines", "model=majority,naive_bayes", "seed=0", "hydra/launcher=basic"]
    command(*sweep)
    store = here.store
    [group] = store.groups(["baselines"])
    store.client.set_tag(group.id, "mlflow.note.content", group.tags[Tag.DESCRIPTION] + "Ask Mia.")
    command(*sweep)
    text = store.groups(["baselines"])[0].tags[Tag.DESCRIPTION]
    assert f"/runs/{find_run(store, 'best').id}?" in text
    assert text.count("\n    majority ") == 1
    assert "predict best" not in text
    assert text.endswith("Ask Mia.")


def test_mistakes_and_confusions_have_pages_where_labels_stay_text(store):
    Lab(store).add("svm", 0.75, size=8, labels=("![](x)|", "<b>"))
    run = store.latest()
    table = store.read_json(run, Artifact.MISTAKES)
    assert [row[table["columns"].index("text")] for row in table["data"]] == ["text 7", "text 6"]
    with store.artifact(run, Artifact.CONFUSION) as page:
        text = page.read_text("utf-8")
    assert "| &#60;b&#62; | 1 | **3** |\n" in re.sub(" +", " ", text)
    assert "![" not in text


def test_many_classes_get_their_commonest_confusions_in_place_of_a_matrix():
    gold = [f"c{i}" for i in range(30)] + ["c1"] * 2
    page = confusion_page(LabelPredictions(gold, gold, [*gold[:30], "c2", "c2"]))
    assert "| c1 | c2 | 2 |\n\n## By class" in re.sub(" +", " ", page)


def test_a_description_drops_paragraphs_rather_than_the_users_notes():
    notes = "mine " * 1400
    text = description(["links", "table " * 500], description(["old"], "") + notes)
    assert text.startswith("links\n\n<!--")
    assert text.endswith(notes.strip())
