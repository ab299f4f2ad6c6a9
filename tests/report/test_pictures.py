import html.parser
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pygraphviz
import pytest

import wfalearn as wl

HOSTILE = [
    "<script>document.title='run'</script>",
    '"]; x',
    "=1+1",
    "a\\N&amp;",
    "$\\frac$",
    "{{7*7}}",
]


def texts_of(picture):
    root = ElementTree.fromstring(picture.render("svg"))
    return [
        " ".join(node.text.split()) for node in root.iterfind(".//{*}text") if node.text.strip()
    ]


@pytest.fixture(scope="module")
def tickets():
    return wl.example_tickets()


@pytest.fixture(scope="module")
def hostile():
    data = [HOSTILE] * 300 + [HOSTILE[::-1]]
    return wl.SequenceModel().fit(data), wl.Corpus(data, ids=[HOSTILE[0]] * len(data))


@pytest.mark.parametrize("kind", [wl.SequenceModel, wl.EMModel, wl.NGramModel, wl.SpectralModel])
def test_every_model_is_drawn_with_its_symbols(kind, tickets):
    texts = texts_of(wl.draw(kind().fit(tickets)))
    assert {text.split()[0] for text in texts} >= {event for ticket in tickets for event in ticket}
    assert any(re.fullmatch(r"routine \((5[6-9]|6[0-4])%\)", text) for text in texts)


def test_a_large_machine_is_cut_to_paths_from_start_to_end():
    graph = pygraphviz.AGraph(string=wl.draw(wl.random_pfa(200, 9), 30).render("dot").decode())
    assert 20 <= graph.number_of_edges() <= 30
    assert [node for node in graph if not graph.out_degree(node)] == ["end"]
    assert {node for node in graph if not graph.in_degree(node)} <= {"start"}


def test_signed_weights_are_drawn_as_they_are():
    picture = wl.draw(wl.WFA([1, 0.5], [[[0, -2.5], [3, 0]]], [0, 7], "a"))
    assert {"a (-2.5)", "a (3)", "0.5", "7"} <= set(texts_of(picture))
    assert picture.render("png").startswith(b"\x89PNG")
    assert picture._repr_svg_().startswith("<svg")


def test_symbols_stay_text_in_pictures(hostile):
    texts = texts_of(wl.draw(hostile[0]))
    assert all(any(text.startswith(symbol) for text in texts) for symbol in HOSTILE)
    assert wl.plot_hankel(hostile[1]).render("png").startswith(b"\x89PNG")


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_the_report_is_self_contained_and_its_symbols_stay_text(hostile):
    page = Page(wl.html_report(*hostile, title="<b>x"))
    assert not page.tags & {"script", "link", "img", "a"}
    assert not page.attributes & {"src", "href"}
    assert all(
        symbol in page.text for symbol in [*HOSTILE, "<b>x", "301cases", "Frequencies alone"]
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on the PATH")
def test_the_report_in_a_browser(hostile, tmp_path):
    wl.html_report(*hostile, tmp_path / "report.html")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    done = subprocess.run(
        [*command, (tmp_path / "report.html").as_uri()], capture_output=True, timeout=90
    )
    page = Page(done.stdout.decode())
    assert "Sequences: wfalearn report" in page.text
    assert "svg" in page.tags
    assert "script" not in page.tags
    assert HOSTILE[0] in page.text


def test_the_commands_write_pictures_and_pages(cli):
    cli("demo", "-o", "log.csv")
    cli("fit", "log.csv", "-o", "em.wfa", "--method", "em")
    cli("fit", "log.csv", "-o", "spectral.wfa", "--method", "spectral")
    assert cli("show", "em.wfa", "-o", "-").out.startswith("digraph")
    assert cli("show", "em.wfa").status == cli("report", "em.wfa", "log.csv").status == 0
    assert "urgent" in Path("em.svg").read_text()
    assert "<title>log.csv" in Path("log.html").read_text()
    plots = {
        "singular-values": "singular value",
        "ranks": "length 4",
        "bases": "in the basis",
        "hankel": "what follows",
    }
    for plot, word in plots.items():
        cli("show", "spectral.wfa", "--plot", plot, "--data", "log.csv", "-o", "p.svg")
        assert word in Path("p.svg").read_text()
    assert cli("show", "em.wfa", "--plot", "learning-curve", "-o", "p.png").status == 0
    assert "spectral model" in cli("show", "em.wfa", "--plot", "ranks").error
    assert ".svg, .png" in cli("show", "em.wfa", "-o", "p.gif").error


def test_without_the_extra_the_message_says_what_to_install(cli, monkeypatch):
    wl.save(wl.EMModel().fit(["ab", "ac"] * 9), "m.wfa")
    Path("data").write_text("ab")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert '".[plot]"' in cli("report", "m.wfa", "data").error
    assert '".[plot]"' in cli("show", "m.wfa").error
    assert cli("show", "m.wfa", "-o", "m.dot").status == 0


def cases(n_waits, n_fixes):
    return [["open", "wait", "close"]] * n_waits + [["open", "fix", "close"]] * n_fixes


@pytest.mark.parametrize("kind", [wl.EMModel, wl.MergingModel, wl.NGramModel])
def test_a_report_on_other_data_shows_that_datas_figures(kind):
    model = kind().fit(cases(90, 410))
    other = [*cases(53, 37), *[["open", "escalate"]] * 10]
    text = Page(wl.html_report(model, other)).text
    assert "18%" not in text
    assert all(label in text for label in ("wait (53%)", "fix (37%)", "escalate (10%)"))
    bits = wl.evaluate(model, other)["bits_per_symbol"]
    assert f"On this data the model is left with {bits:.2f} bits" in text
    assert "The model's own figures" in text


def test_a_diagram_counts_the_data_that_it_is_given(cli):
    model = wl.MergingModel().fit(cases(90, 410))
    running = [*cases(53, 47), *[["open"]] * 100]
    texts = texts_of(wl.draw(model, data=running, finished=False))
    assert {"wait (53%)", "fix (47%)"} <= set(texts)
    assert "end" not in texts
    assert "50%" in texts_of(wl.draw(model, data=running))
    wl.save(model, "m.wfa")
    Path("other.txt").write_text("".join(" ".join(case) + "\n" for case in cases(53, 47)))
    assert "wait (53%)" in cli("show", "m.wfa", "--data", "other.txt", "-o", "-").out
    assert "wait (18%)" in cli("show", "m.wfa", "-o", "-").out
