"""The commands of docs/paper.md, on tiny files that are laid out as TweetEval's are."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from sklearn.metrics import f1_score

from nnexp.utils import bundled
from tests.support import ROOT, topics

pytestmark = pytest.mark.full

CLASSES = {"emotion": ["anger", "joy", "optimism", "sadness"], "irony": ["non_irony", "irony"]}


def write_task(project, task):
    """Returns the test labels and the authors' predictions."""
    classes = CLASSES[task]
    project.write(f"cache/tweeteval/{task}/mapping.txt", "\n".join(classes))
    for seed, split in enumerate(["train", "val", "test"]):
        examples = topics(80, len(classes), seed)
        gold = [label.removeprefix("c") for label in examples.labels]
        project.write(f"cache/tweeteval/{task}/{split}_text.txt", "\n".join(examples.texts))
        project.write(f"cache/tweeteval/{task}/{split}_labels.txt", "\n".join(gold))
    predicted = ["0"] * 30 + gold[30:]
    project.write(f"cache/tweeteval/predictions/{task}.txt", "\n".join(predicted))
    return gold, predicted


def as_downloaded(cache):
    """The override under which these files pass for the real ones, so that nothing is fetched."""
    files = (
        f"{{file:'{file.relative_to(cache)}',url:'https://localhost/unused',"
        f"sha256:'{hashlib.sha256(file.read_bytes()).hexdigest()}'}}"
        for file in cache.rglob("*.txt")
    )
    return f"data.downloads=[{','.join(files)}]"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_from_nothing_to_a_latex_table(project):
    emotion, irony = (write_task(project, task) for task in CLASSES)
    page = (ROOT / "docs" / "paper.md").read_text("utf-8")
    commands = re.findall(r"```sh\n(.*?)```", page, re.DOTALL)[0].splitlines()
    assert len(commands) <= 5
    assert (bundled.SWEEPS / "tweeteval.yaml").read_text("utf-8") in page
    downloads = shlex.quote(as_downloaded(project.folder / "cache"))
    for command in commands:
        command += f" {downloads}" * (not command.startswith("nnexp table"))
        subprocess.run(
            f'"{sys.executable}" -P -m {command}',
            shell=True,
            check=True,
            cwd=project.folder,
            env=os.environ | {"NNEXP_DATA_DIR": str(project.folder / "cache")},
        )
    latex = (project.folder / "table.tex").read_text("utf-8")
    scores = f1_score(*emotion, average="macro"), f1_score(*irony, pos_label="1")
    worse = (rf"{100 * score:.1f}\rlap{{$^{{\downarrow}}$}}" for score in scores)
    assert f"authors & {' & '.join(worse)}" in latex
    assert "RoBERTa-base (published) & 76.1 & 59.7" in latex
    assert "\nensemble & " in latex
    preamble = r"\documentclass{article}\usepackage{booktabs}"
    project.write("paper.tex", preamble + r"\begin{document}\input{table}\end{document}")
    arguments = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    log = subprocess.run(arguments, cwd=project.folder, capture_output=True, check=True).stdout
    assert b"Overfull" not in log
