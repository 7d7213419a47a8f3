import pytest

from nnexp.data.settings import DataSettings
from nnexp.errors import NnexpError
from nnexp.tasks import task_for
from nnexp.utils import bundled
from nnexp.utils.settings import validate
from tests.support import data_settings

DOWNLOAD = {"url": "http://127.0.0.1/a", "sha256": "0" * 64}


@pytest.mark.parametrize("path", sorted(bundled.CONF.glob("data/*.yaml")), ids=lambda p: p.stem)
def test_every_config_is_described_and_means_the_same_anywhere(path):
    text = path.read_text(encoding="utf-8")
    settings = data_settings(path.stem)
    assert text.startswith("# ")
    assert settings.name == path.stem
    assert {validate(DataSettings, settings.with_absolute_paths().model_dump(mode="json"))} == {
        settings
    }


def test_own_paths_are_anchored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    settings = DataSettings(train="a.csv", dev="~/b.csv", test="~draft.csv").with_absolute_paths()
    expected = [str(tmp_path / name) for name in ("a.csv", "home/b.csv", "~draft.csv")]
    assert [settings.train, settings.dev, settings.test] == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"format": "cvs"}, "Did you mean csv"),
        ({"encoding": "utf-9"}, "no encoding 'utf-9'"),
        ({"train_size": 1.5}, "neither a number of examples nor a share"),
        ({"train_size": 0}, "neither a number of examples nor a share"),
        ({"quote_char": "no"}, "data.quote_char=none"),
        ({"label_separator": "|"}, "data.multi_label=true"),
        ({"test_labels": "a.txt"}, "needs its texts"),
        ({"relabel": {True: "pos", False: "neg"}}, r"^data.relabel cannot hold true. .*quotes.$"),
        ({"relabel": {"pos": True}}, "data.relabel.pos cannot hold true. .* in quotes"),
        ({"columns": [False, "text"]}, "cannot hold false. .* in quotes"),
        ({"label_column": False}, "not a switch.* in quotes"),
        ({"fold": 0}, "needs data.folds"),
        ({"folds": 5, "fold": 5}, "0 to 4"),
        ({"folds": 5, "test": "a.csv"}, "would go unused"),
        ({"train": "a.csv", "test": "bundled:sample/test.labeled"}, "Add data=files"),
        ({"phrases": True}, "is for treebanks"),
        ({"phrases": True, "format": "trees"}, "needs dev and test files"),
        ({"train": "corpus:a.csv"}, "not among data.downloads"),
        ({"train": "bundled:../a.csv"}, "plain relative name"),
        *[
            ({"downloads": [{"file": file, **DOWNLOAD}]}, "plain relative name")
            for file in ("../a", "/a", "a/../../b", "a\\..\\b", "C:a", "")
        ],
    ],
)
def test_impossible_settings(values, message):
    with pytest.raises(NnexpError, match=message):
        task_for(validate(DataSettings, values, "data"))


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("/x/reviews.csv.gz", "reviews"),
        ("/x/spam/train.csv", "spam"),
        ("/x/irony/train_text.txt", "irony"),
        ("/x/intents.json::train", "intents"),
        ("/x/all.zip::d/sms.tsv", "sms"),
        ("/x/news.zip::train.csv", "news"),
        ("/x/trains.csv", "trains"),
        ("/x/atis/train/seq.in", "atis"),
        ("/x/atis/texts.txt", "atis"),
        ("/x/text8.txt", "text8"),
        ("/x/news/data_files", "news"),
        ("/x/news/data_files/train.csv", "news"),
        ("/x/news/Dataset/raw/*.txt", "news"),
        ("/x/news/train/data-00000-of-00001.arrow", "news"),
        ("/x/news/data-2024.csv", "data-2024"),
    ],
)
def test_a_users_data_is_named_after_its_file(file, name):
    assert DataSettings(train=file).with_absolute_paths().name == name
    assert DataSettings(train=file, name="mine").with_absolute_paths().name == "mine"
