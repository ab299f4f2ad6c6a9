import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wfalearn as wl


@pytest.fixture
def tickets(cli):
    cli("demo", "-o", "tickets.txt")
    assert cli("fit", "tickets.txt", "-o", "m.wfa", "--method", "spectral").status == 0
    return wl.load("m.wfa")


@pytest.fixture
def numbered(cli):
    Path("train").write_text("60 3\n" + "2 0 1\n3 0 1 2\n2 0 1\n" * 20)
    cli("fit", "train", "-o", "m.wfa", "--method", "spectral")


def test_the_demo_shows_predictions(cli):
    assert "review" in cli("demo").out


def test_predict_and_score_match_python(cli, tickets):
    Path("open.txt").write_text("open\nclose\n")
    rows = cli("predict", "m.wfa", "open.txt", "--top", 2).rows
    assert [list(row.values())[:3] for row in rows[:3]] == [
        ["1", "1", "routine"], ["1", "2", "urgent"], ["2", "1", "<end>"]
    ]  # fmt: skip
    assert list(rows[0]) == ["id", "rank", "symbol", "probability"]
    assert float(rows[0]["probability"]) == pytest.approx(tickets.predict_proba([["open"]]).max())
    rows = cli("score", "m.wfa", "open.txt").rows
    assert list(rows[0])[:3] == ["id", "length", "log_probability"]
    scores = [float(row["log_probability"]) for row in rows]
    np.testing.assert_allclose(scores, tickets.score_samples([["open"], ["close"]]))


def test_evaluate_and_sample(cli, tickets):
    measures = {
        r["metric"]: float(r["value"]) for r in cli("evaluate", "m.wfa", "tickets.txt").rows
    }
    assert measures == pytest.approx(wl.evaluate(tickets, wl.example_tickets()))
    cli("sample", "m.wfa", "-n", 7, "--prefix", "open urgent", "-o", "drawn.csv")
    lines = Path("drawn.csv").read_text().splitlines()
    assert len(lines) == 8
    assert lines[3].startswith("3,open urgent ")


def test_spice_rankings_targets_and_solutions(cli, numbered):
    Path("prefixes").write_text("2 3\n0\n2 0 1\n")
    lines = cli("predict", "m.wfa", "prefixes", "--ranking", "--top", 2).out.splitlines()
    assert lines[0].startswith("0 ")
    assert lines[1] == "-1 2"
    Path("targets").write_text("1.0 0 1.0\n1.0 2 1.0\n")
    (row,) = cli("evaluate", "m.wfa", "prefixes", "--targets", "targets").rows
    assert float(row["value"]) == pytest.approx((1 + 1 / np.log2(3)) / 2)
    Path("test").write_text("2 3\n2 0 1\n3 0 1 2\n")
    Path("solution").write_text("2\n0.6\n0.3\n")
    row = cli("evaluate", "m.wfa", "test", "--solution", "solution").rows[0]
    assert float(row["value"]) == pytest.approx(1.89, abs=0.02)


def test_numbers_typed_as_words_reach_a_numbered_model(cli, numbered):
    Path("typed.txt").write_text("0\n")
    outcome = cli("predict", "m.wfa", "typed.txt", "--top", 1)
    assert (outcome.rows[0]["symbol"], outcome.err) == ("1", "")


def test_symbols_stay_text_in_a_spreadsheet(cli):
    Path("log.txt").write_text("=1+1 @x -5 +a\n" * 9)
    cli("fit", "log.txt", "-o", "m.wfa", "--method", "spectral")
    symbols = {row["symbol"] for row in cli("predict", "m.wfa", "log.txt").rows}
    assert symbols == {"'=1+1", "'@x", "-5", "'+a", "<end>"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["fit", "absent.txt"], "absent.txt: No such file"),
        (["fit", "train", "--states", "0"], "states"),
        (["fit", "train", "--states", "many"], "--states"),
        (["fit", "train", "--method", "magic"], "magic"),
        (["fit", "train", "--task", "tag", "--effort", "quick"], "It takes --method and --states."),
        (["fit", "train", "-o", "train"], "is an input"),
        (["fit", "train", "-o", "nowhere/m.wfa"], "no folder nowhere"),
        (["fit", "train", "--encoding", "klingon"], "klingon"),
        (["predict", "train", "train"], "not a wfalearn model"),
        (["predict", "m.wfa", "m.wfa"], "m.wfa is not"),
        (["predict", "m.wfa"], "DATA"),
        (["predict", "m.wfa", "train", "--top", "0"], "--top"),
        (["sample", "m.wfa", "--prefix", "9"], "no symbol '9'"),
        (["flit"], "flit"),
    ],
)
def test_a_mistake_gets_one_line(cli, numbered, arguments, cause):
    assert cause in cli(*arguments).error


def test_a_label_that_may_mean_missing_is_pointed_out(cli):
    Path("a.csv").write_text("sequence,label\n" + "ab,EU\nba,NA\nbb,NA\n")
    outcome = cli("fit", "a.csv", "-o", "m.wfa", "--task", "classify", "--method", "merging")
    assert "'NA' is learned as a class. If it means that there is no label" in outcome.err
    assert "those 2 sequences" in outcome.err
    assert wl.load("m.wfa").predict(["ab", "ba"]).tolist() == ["EU", "NA"]


def test_fit_never_loses_a_model(cli, numbered, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    before = Path("m.wfa").read_bytes()
    Path("m.txt").write_text("a b\n")
    assert "m-2.wfa" in cli("fit", "m.txt").err
    Path("bad").write_text("1 2\n2 0\n")
    assert "bad, line 2" in cli("fit", "bad", "-o", "m.wfa").error
    monkeypatch.setattr(wl.SpectralModel, "fit", interrupt)
    assert cli("fit", "train", "-o", "m.wfa", "--method", "spectral").status == 130
    assert Path("m.wfa").read_bytes() == before


def test_standard_input_in_a_real_process(tickets):
    command = [sys.executable, "-m", "wfalearn", "predict", "m.wfa", "-", "--top", "1"]
    done = subprocess.run(command, input="open duplicate\n", capture_output=True, text=True)
    assert done.stdout.splitlines()[1].startswith("1,1,close,")


def test_help_loads_no_numerical_library():
    code = "import sys; from wfalearn.cli.main import run; run(['--help']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], encoding="utf-8").split()
    assert not {"numpy", "numba", "sklearn"} & set(modules)


def test_an_output_is_what_its_name_says(cli, numbered):
    assert "cannot write a .ods file" in cli("predict", "m.wfa", "train", "-o", "a.ods").error
    assert "name a .html file" in cli("report", "m.wfa", "train", "-o", "a.pdf").error
    cli("score", "m.wfa", "train", "-o", "a.tsv")
    assert Path("a.tsv").read_text().startswith("id\tlength\t")


def test_a_model_replaces_only_a_model(cli, numbered):
    Path("mine.csv").write_text("precious")
    assert "is not a model" in cli("fit", "train", "--order", 1, "-o", "mine.csv").error
    assert Path("mine.csv").read_text() == "precious"
    assert [cli("fit", "train", "--order", 1, "-o", "m.bin").status for _ in range(2)] == [0, 0]
