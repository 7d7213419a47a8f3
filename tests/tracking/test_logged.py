"""What a run logs beside its scores."""

import json
import re
import subprocess
import sys
import time

import pytest

from nnexp.errors import NnexpError
from nnexp.features.terms import Terms
from nnexp.lookup import find_run
from nnexp.models.folder import MODEL_FILES
from nnexp.sweeping import execution
from nnexp.tasks.one_label import LabelPredictions
from nnexp.tracking.pages import colour, confusion_page, description, mistakes_page
from nnexp.tracking.recording import take_colours
from nnexp.tracking.run import Artifact, Tag
from nnexp.tracking.ui import current_views, serve
from tests.lab import Lab, answers
from tests.support import as_labeled, free_port, topics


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


def test_colours_go_on_after_the_palette_and_after_an_older_releases_runs(store):
    lab = Lab(store)
    lab.add("svm", 0.75)
    taken = [colour(0), *take_colours(store, lab.id, 40), *take_colours(store, lab.id, 40)]
    assert len(set(taken)) == 81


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


def linked_table(tags):
    """The id of the run that holds the table which a description links to, if any."""
    ids = re.findall(r"runs/(\w+)/artifacts/table.md", tags[Tag.DESCRIPTION])
    assert len(ids) <= 1
    return ids[0] if ids else None


def test_the_star_and_the_links_follow_the_last_table_of_each_data_set(here, command, data):
    def sweep(*overrides):
        command("sweep", "baselines", "seed=0", "hydra/launcher=basic", *overrides)
        return find_run(here.store, "best").id, here.store.groups(["baselines"])[0].id

    def starred():
        return {run.id for run in here.runs() if Tag.RECOMMENDED in run.tags}

    on_sample, _ = sweep("model=majority,naive_bayes")
    first, first_sweep = sweep("model=majority,svm", "model.C=1", *data)
    assert starred() == {on_sample, first}
    second, second_sweep = sweep("model=majority,naive_bayes", *data)
    assert starred() == {on_sample, second}
    tables = {run.model: linked_table(run.tags) for run in here.runs() if run.data == "all"}
    assert tables == {"svm": first_sweep, "majority": second_sweep, "naive_bayes": second_sweep}

    # The same command now makes a table of other runs.
    older = {run.id for run in here.runs()}
    here.write("all.labeled", as_labeled(topics(80)))
    sweep("model=majority,naive_bayes", *data)
    linking = {run.id for run in here.runs() if linked_table(run.tags) == second_sweep}
    assert len(linking) == 2
    assert not linking & older


def test_a_sweep_that_stops_early_links_to_no_other_table(here, command, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    command("train", "-m", "model=majority", "seed=0,1", "experiment=baselines")
    store = here.store
    holder = store.run(linked_table(store.client.get_experiment_by_name("baselines").tags))
    with store.artifact(holder, Artifact.TABLE) as table:
        assert "| majority" in table.read_text("utf-8")

    monkeypatch.setattr(execution, "run_specs", interrupt)
    with pytest.raises(KeyboardInterrupt):
        command("sweep", "baselines", "model=majority", "hydra/launcher=basic")
    assert not linked_table(store.client.get_experiment_by_name("baselines").tags)
    with store.artifact(store.groups(["baselines"])[0], Artifact.TABLE) as table:
        assert "stopped before" in table.read_text("utf-8")


def test_a_view_is_remade_for_new_runs_and_keeps_to_their_test_examples(store):
    def data_shown():
        state = json.loads(json.loads(current_views(store)[lab.id])["state"])
        return [(data["name"], data["digest"]) for data in state["datasetsFilter"]]

    lab = Lab(store)
    assert current_views(store)[lab.id] == ""
    lab.add("svm", 0.75, data="old")
    assert data_shown() == []
    assert current_views(store) == current_views(store)
    for content in "title", "body":
        lab.add("svm", 0.75, data="new", content=content, tags={Tag.TEST_KEYS: "same"})
    assert data_shown() == [("new", "body"), ("new", "title")]
    lab.add("svm", 0.75, data="it's")
    assert data_shown() == []


def test_the_page_of_mistakes_has_whole_texts_and_says_that_it_is_capped():
    page = mistakes_page(answers(0, size=70, text="![](x)\n" + "long " * 500))
    assert page.startswith("## Mistakes, the worst first (50 of 70)")
    assert page.count("long") == 50 * 500
    assert "![" not in page


def test_mistakes_and_confusions_have_pages_where_labels_stay_text(store):
    Lab(store).add("svm", 0.75, size=8, labels=("![](x)|", "<b>"))
    run = store.latest()
    table = store.read_json(run, Artifact.MISTAKES)
    assert [row[table["columns"].index("text")] for row in table["data"]] == ["text 7", "text 6"]
    with store.artifact(run, Artifact.CONFUSION) as page:
        text = page.read_text("utf-8")
    matrix, _, by_class = re.sub("[ \xa0]+", " ", text).partition("## By class")
    assert "`![](x)| 3 1` \n`<b> 1 3`" in matrix
    assert "| &#60;b&#62; |" in by_class
    assert "![" not in by_class


def test_many_classes_get_their_commonest_confusions_in_place_of_a_matrix():
    gold = [f"c{i}" for i in range(30)] + ["c1"] * 2
    page = confusion_page(LabelPredictions(gold, gold, [*gold[:30], "c2", "c2"]))
    assert "| c1 | c2 | 2 |\n\n## By class" in re.sub(" +", " ", page)


def test_a_description_drops_paragraphs_rather_than_the_users_notes():
    notes = "mine " * 1400
    text = description(["links", "table " * 500], description(["old"], "") + notes)
    assert text.startswith("links\n\n<!--")
    assert text.endswith(notes.strip())


def test_a_ui_server_that_dies_gives_its_reason_and_no_traceback(store, monkeypatch, capfd):
    popen, program = subprocess.Popen, [sys.executable, "-c", "raise OSError('no room')"]
    monkeypatch.setattr(subprocess, "Popen", lambda _, **options: popen(program, **options))
    with pytest.raises(NnexpError, match="OSError: no room"), serve(store, free_port()):
        pass
    assert "Traceback" not in capfd.readouterr().err
