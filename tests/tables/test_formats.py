"""Names stay text in every format."""

import csv
import io
import json
import shutil
import subprocess

import pytest
from markdown_it import MarkdownIt
from rich.text import Text

from nnexp.evaluation.catalogue import metric_named
from nnexp.tables.formats import print_table, render

NAMES = [
    "a|b_c 100% & #1 $x$ {y} ~^\\",
    "<script>alert(1)</script>",
    "=1+1",
    "[red]*not* _marked_ `up`[/red] :smile:",
    "数据 عربي हिन्दी naïve",
]


@pytest.fixture(scope="module")
def table(new_lab):
    lab = new_lab()
    for i, name in enumerate([*NAMES, "two\nlines\x1b[2J"]):
        lab.add(name, 0.9 - i / 50, data="@data_1")
    return lab.table(against="=1+1")


def test_text(table):
    text = render(table, "text")
    assert all(name in text for name in NAMES)
    assert r"two\nlines\x1b[2J" in text


def test_markdown(table):
    tokens = MarkdownIt().enable("table").parse(render(table, "markdown"))
    first_cells = [tokens[i + 2] for i, token in enumerate(tokens) if token.type == "tr_open"]
    assert {part.type for cell in first_cells for part in cell.children} == {"text"}
    assert {"".join(part.content for part in cell.children) for cell in first_cells} >= set(NAMES)


def test_csv(table):
    rows = list(csv.DictReader(io.StringIO(render(table, "csv"))))
    assert {row["model"] for row in rows} >= {*NAMES, "'=1+1"} - {"=1+1"}
    assert {row["data"] for row in rows} == {"'@data_1"}
    assert max(float(row["mean"]) for row in rows) == 0.9


def test_json(table, capsys):
    print_table(table, "json")
    assert {row["model"] for row in json.loads(capsys.readouterr().out)} >= set(NAMES)


def test_latex(table):
    latex = render(table, "latex")
    assert r"a\textbar{}b\_c 100\% \& \#1 \$x\$ \{y\}" in latex
    assert r"\textbf{90.0}" in latex


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_latex_compiles(table, tmp_path):
    preamble = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    document = f"{preamble}\n{render(table, 'latex')}\\end{{document}}"
    (tmp_path / "paper.tex").write_text(document, encoding="utf-8")
    arguments = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True)
    assert result.returncode == 0, result.stdout.decode(errors="replace")


def test_five_data_sets_fit_a_terminal_of_80_columns(lab, monkeypatch, capsys):
    for data in "titles_en", "mr", "sst2", "sst5", "trec":
        for seed in range(2):
            lab.add("naive_bayes", 0.9 + seed / 100, seed=seed, data=data)
        lab.add("majority", 0.5, data=data)
    table = lab.table()
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for columns, blocks in (80, 1), (60, 2):
        monkeypatch.setenv("COLUMNS", str(columns))
        print_table(table)
        page = capsys.readouterr().out.partition("Reproduce")[0]
        assert "\x1b[1m" in page
        assert (page.count("naive_bayes"), page.count("90.5")) == (blocks, 5)


def test_rows_with_many_settings_stay_in_one_block_that_fits(lab, monkeypatch, capsys):
    keys = "hidden_size", "learning_rate", "word_dropout", "embedding_size", "min_count", "patience"
    for value, score in ("16", 0.9), ("128", 0.7):
        lab.add("dan", score, params={f"model.{key}": value for key in keys})
    table = lab.table(rows=["settings"])
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    for columns in 60, 80, 120:
        monkeypatch.setenv("COLUMNS", str(columns))
        print_table(table)
        page = Text.from_ansi(capsys.readouterr().out).plain.partition("Reproduce")[0]
        assert max(map(len, page.splitlines())) <= columns
        [header] = [line for line in page.splitlines() if line.startswith("model")]
        assert header.endswith("p vs best")
        assert all(page.count(f"{key}=128") == 1 for key in keys)


@pytest.mark.parametrize(
    ("metric", "interval", "text"),
    [
        ("pearson", (-0.25, 0.5), "-0.250 to 0.500"),
        ("rmse", (9.5, 10.5), "9.50–10.50"),
        ("rmse", (0, 1e304), "unbounded"),
    ],
)
def test_an_interval_reads_plainly(metric, interval, text):
    assert metric_named(metric).interval_text(interval) == text
