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


@pytest.mark.parametrize("words", ["check a.csv", "predict best a.csv", "grade a.csv b.csv"])
def test_a_key_given_to_a_command_that_takes_flags_is_named(command, words):
    with pytest.raises(NnexpError, match=r"data.text_column=body is a key.* takes flags"):
        command(*words.split(), "data.text_column=body")


def test_a_file_may_be_named_like_a_key(here, command):
    here.write("data.v=1.csv", "text,label\ngood fun,pos\ndull,neg\n")
    assert "text in 'text'" in command("check", "data.v=1.csv")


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
