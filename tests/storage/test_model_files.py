import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from oracles import signed_machine
from uses import USES

import wfalearn as wl


@pytest.fixture
def saved(tmp_path):
    wl.save(wl.SpectralModel().fit(wl.example_tickets(50)), tmp_path / "m.wfa")
    return tmp_path / "m.wfa"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_an_automaton_round_trips(tmp_path):
    machine = signed_machine(3, 2, 0)
    wl.save(wl.WFA(*machine, alphabet=["x", 1]), tmp_path / "a.wfa")
    assert wl.load(tmp_path / "a.wfa")(["x", 1, 1]) == pytest.approx(machine.weight([0, 1, 1]))


def test_truncation_is_named(saved):
    whole = saved.read_bytes()
    for size in (2, 40, len(whole) // 2, len(whole) - 1):
        saved.write_bytes(whole[:size])
        with pytest.raises(wl.ModelFileError, match="truncated or damaged"):
            wl.load(saved)


def test_a_flipped_byte_is_refused_or_harmless(saved):
    whole, tickets = saved.read_bytes(), wl.example_tickets(5)
    expected, n_refused = wl.load(saved).score_samples(tickets), 0
    for place in np.random.default_rng(0).integers(0, len(whole), 200):
        saved.write_bytes(whole[:place] + bytes([whole[place] ^ 0x10]) + whole[place + 1 :])
        try:
            np.testing.assert_array_equal(wl.load(saved).score_samples(tickets), expected)
        except wl.ModelFileError:
            n_refused += 1
    assert n_refused > 150


def test_foreign_and_newer_files_are_named(saved, tmp_path):
    (tmp_path / "text").write_text("open close")
    np.savez(tmp_path / "other.npz", x=np.ones(2))
    for name in ("text", "other.npz"):
        with pytest.raises(wl.ModelFileError, match="not a wfalearn model"):
            wl.load(tmp_path / name)
    header = json.dumps({"format": "wfalearn", "version": 99})
    rewrite(saved, lambda members: members.update({"header.json": header}))
    with pytest.raises(wl.ModelFileError, match="version 99, newer"):
        wl.load(saved)


def test_indices_out_of_range_never_reach_a_kernel(saved):
    whole = saved.read_bytes()
    with zipfile.ZipFile(saved) as archive:
        names = [n for n in archive.namelist() if b"'<i" in archive.read(n)[:30]]
    assert len(names) >= 5
    for name in names:
        saved.write_bytes(whole)
        rewrite(saved, lambda members, n=name: members.update({n: members[n][:-1] + b"\x70"}))
        with pytest.raises(wl.ModelFileError, match="damaged"):
            wl.load(saved)


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failed_save_leaves_the_old_file_whole(saved, monkeypatch, failure):
    def fail(*_, **__):
        raise failure

    before, model = saved.read_bytes(), wl.load(saved)
    monkeypatch.setattr(np.lib.format, "write_array", fail)
    with pytest.raises(type(failure)):
        wl.save(model, saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_symbol_that_cannot_be_stored_is_named(tmp_path):
    with pytest.raises(wl.InputError, match=r"cannot hold .* a object"):
        wl.save(wl.WFA([1], [[[1]]], [1], [object()]), tmp_path / "a.wfa")


RELEASED = Path(__file__).parents[1] / "models"


@pytest.mark.parametrize(
    ("name", "scores"), json.loads((RELEASED / "scores.json").read_text()).items()
)
def test_files_of_released_versions_still_open(name, scores):
    stored, probes = (
        wl.load(RELEASED / name),
        [["open", "urgent", "fix", "close"], ["open", "new"], []],
    )
    if isinstance(stored, wl.WFA):
        np.testing.assert_allclose(stored.weights(probes[::2]), scores, rtol=1e-8, atol=1e-15)
    else:
        np.testing.assert_allclose(stored.score_samples(probes), scores, rtol=1e-8)
        assert stored.summary()
        assert len(wl.anomalies(stored, probes)) == 3


@pytest.mark.parametrize(
    ("name", "expected"), json.loads((RELEASED / "tasks.json").read_text()).items()
)
def test_released_files_of_every_other_task_still_open(name, expected):
    stored = wl.load(RELEASED / name)
    np.testing.assert_allclose(USES[type(stored)](stored), expected, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize(
    ("reading", "text", "symbols"),
    [
        ({"format": "words", "separator": None}, "a b > c\n" * 9, ["a", "b", ">", "c"]),
        ({"format": "words", "separator": ","}, "v1,a\nv2,a,b\n", ["v1", "a"]),
        ({"format": "characters"}, "e\u0301\n", ["e", "\u0301"]),
        ({"format": "abbadingo"}, "1 2\n1 2 a/x b/y\n", ["a/x", "b/y"]),
        (
            {"format": "csv", "case": "id", "symbol": "event"},
            "id,event,lifecycle\n1,a,x\n1,a,y\n",
            ["a", "a"],
        ),
        (
            {"format": "csv", "sequence": "path", "split": "characters"},
            "path,count\na>b,9\n",
            list("a>b"),
        ),
        (
            {
                "format": "csv",
                "sequence": "s",
                "split": "words",
                "separator": ";",
                "delimiter": "~",
            },
            "s~n\na b;c~1\n",
            ["a b", "c"],
        ),
    ],
)
def test_a_model_of_format_1_reads_files_as_it_was_trained(tmp_path, reading, text, symbols):
    with (
        zipfile.ZipFile(RELEASED / "1-hmm.wfa") as old,
        zipfile.ZipFile(tmp_path / "m.wfa", "w") as new,
    ):
        header = json.loads(old.read("header.json"))
        (content,) = header["content"].values()
        content["dict"]["fitted"]["dict"]["reading_"] = {"dict": reading}
        for name in old.namelist():
            new.writestr(name, json.dumps(header) if name == "header.json" else old.read(name))
    (tmp_path / "new").write_text(text)
    format = "abbadingo" if reading["format"] == "abbadingo" else None
    corpus = wl.load(tmp_path / "m.wfa").read(tmp_path / "new", format=format)
    assert (corpus[0], corpus.weights) == (symbols, None)


def test_the_default_memory_limit_of_format_1_becomes_the_present_default():
    assert wl.load(Path(__file__).parents[1] / "models/1-spectral.wfa").max_memory is None


def test_a_report_given_by_name_round_trips(tmp_path):
    learned = wl.LearnedWFA.of(wl.random_pfa(2, 2), error=0.5, is_exact=False, n_queries=7)
    wl.save(learned, tmp_path / "a.wfa")
    loaded = wl.load(tmp_path / "a.wfa")
    assert (loaded.error, loaded.is_exact, loaded.n_queries) == (0.5, False, 7)
