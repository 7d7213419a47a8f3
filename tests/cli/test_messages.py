"""What the command says for itself."""

import pytest

from nnexp.cli.main import _interrupts_unmasked
from nnexp.errors import NnexpError

CLEAR = "\x1b[2J"


@pytest.mark.full
def test_no_log_line_or_error_can_steer_the_terminal(moody):
    module = moody.folder / "own_models.py"
    module.write_text(module.read_text().replace("no luck", "no\\x1b[2Jluck\\rat all"))
    ended = moody.run("sweep", "moods", "model.mood=raises", f"experiment='a{CLEAR}'", status=1)
    assert "\x1b" not in ended.stdout + ended.stderr
    assert "a\\x1b[2J: 1 to train" in ended.stderr
    assert "\nRuntimeError: no\\x1b[2Jluck\\rat all\n" in ended.stderr, "from the worker"
    assert "1 job failed:\n  moody" in ended.stderr


def test_nor_can_an_error_of_train(command):
    with pytest.raises(NnexpError, match=r"a\\x1b\[2J.csv"):
        command("train", "data=files", f"data.train='a{CLEAR}.csv'")


def test_help_groups_the_commands_by_job(command):
    assert "\n\nTrain\n  sweep " in command("--help")


def test_an_error_while_tidying_up_after_an_interrupt_is_the_interrupt():
    with pytest.raises(KeyboardInterrupt), _interrupts_unmasked():
        try:
            raise KeyboardInterrupt
        finally:
            raise AttributeError("half made")
    with pytest.raises(AttributeError), _interrupts_unmasked():
        raise AttributeError("a bug")
