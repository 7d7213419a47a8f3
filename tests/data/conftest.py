import pytest

from nnexp.data.settings import DataSettings
from tests.support import load_dataset


@pytest.fixture
def save(tmp_path):
    """Write text or bytes, exactly as given, to a file of that name."""

    def save(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture
def load(save):
    """Load (label, text) rows as the training file."""

    def load(rows, **values):
        path = save("train.labeled", "".join(f"{label}\t{text}\n" for label, text in rows))
        return load_dataset(DataSettings(train=str(path), **values))

    return load
