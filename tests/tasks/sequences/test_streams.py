"""Parts, passes and clusters. The limits are lowered, so that small data takes the long way."""

import errno
import gzip
import os
import signal

import dask.bag
import dask.dataframe
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st
from oracles import stochastic_machine

import wfalearn as wl
from wfalearn.formats.words import number_words
from wfalearn.tasks import inputs
from wfalearn.tasks.sequences import history, streams
from wfalearn.tasks.sequences import recounting as counting
from wfalearn.terminal import options

pytestmark = pytest.mark.usefixtures("little_effort")

MACHINE = stochastic_machine(4, 5, seed=3, evenness=0.1)
DRAWN = [[f"s{s}" for s in x] for x in MACHINE.draw(16_000, np.random.default_rng(0)) if x]
TRAIN, TEST = DRAWN[2000:], DRAWN[:2000]
MODELS = {
    "spectral": wl.SpectralModel,
    "ngram": wl.NGramModel,
    "em": lambda: wl.EMModel(6, "dense", n_init=1),
    "hmm": lambda: wl.EMModel(8, "factored", n_init=1),
    "merging": wl.MergingModel,
    "mixture": lambda: wl.SequenceModel("quick"),
}


@pytest.fixture
def small_limits(monkeypatch):
    for name, size in {"MOST_GATHERED": 9000, "SAMPLE_TOKENS": 3000, "HELD_TOKENS": 6000}.items():
        monkeypatch.setattr(streams, name, size)
    monkeypatch.setattr(inputs, "SMALL_BYTES", 0)


def write(path, sequences):
    path.write_text("".join(" ".join(x) + "\n" for x in sequences))
    return path


@pytest.fixture
def stream(tmp_path, small_limits):
    return wl.stream_sequences(write(tmp_path / "train.txt", TRAIN), part_bytes=20_000)


@given(st.lists(st.text("ab é,\t\u00a0\u2003", max_size=12)), st.sampled_from([None, ",", " b"]))
def test_words_are_cut_as_python_cuts_them(lines, separator):
    batch, words = number_words(lines, separator)
    expected = [[w.strip() for w in line.split(separator) if w.strip()] for line in lines]
    assert batch.split([words[code] for code in batch.tokens]) == expected


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeffopen é\r\n\r\nfix close\r\n" + "open fix\r\n" * 30),
        ("a.txt", "open ticket,close\n" * 30),
        ("a.txt", "acgt\n" * 40 + "tt"),
        ("a.spice", "40 3\n" + "2 0 1\n0\n" * 20),
        ("a.fa", "".join(f">s{n}\nac\ngt\n" for n in range(20))),
    ],
)
@pytest.mark.parametrize("saved", ["plain", "gzip", "utf-16"])
def test_parts_hold_what_the_whole_file_does(tmp_path, name, content, saved):
    data = (
        content.removeprefix("\ufeff").encode("utf-16") if saved == "utf-16" else content.encode()
    )
    (tmp_path / name).write_bytes(gzip.compress(data) if saved == "gzip" else data)
    whole, stream = (
        wl.read_sequences(tmp_path / name),
        wl.stream_sequences(tmp_path / name, part_bytes=40),
    )
    assert len(stream.parts) > 2
    assert list(stream) == list(whole)
    assert stream.gathered().ids == whole.ids


def test_a_case_may_span_the_files_of_a_folder(tmp_path):
    (tmp_path / "1.csv").write_text("case,activity,time\nA,b,2\nB,x,1\n")
    (tmp_path / "2.csv").write_text("Time;Activity;Case\n1;a;A\n")
    (tmp_path / "_SUCCESS").write_text("")
    assert list(wl.stream_sequences(tmp_path)) == [["a", "b"], ["x"]]
    (tmp_path / "3.csv").write_text("case,activity,time\nC,a,1\nC,,2\n")
    with pytest.raises(wl.InputError, match=r"3\.csv, line 3: the row has no activity"):
        wl.stream_sequences(tmp_path / "*.csv")


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (b"2 0 x\n", "line 502: 'x'"),
        (b"2 0 \0\n", "line 502: this is not"),
        (b"", "line 1: the header"),
    ],
)
def test_a_damaged_shard_is_named_with_its_line(tmp_path, damage, message):
    (tmp_path / "a.spice").write_bytes(b"2 3\n1 0\n1 2\n")
    (tmp_path / "b.spice").write_bytes(b"501 3\n" + b"2 0 1\n" * 500 + damage)
    with pytest.raises(wl.InputError, match=rf"b\.spice, {message}"):
        wl.NGramModel().fit(wl.stream_sequences(tmp_path, part_bytes=500))


@pytest.mark.parametrize("name", MODELS)
def test_full_passes_do_better_than_the_sample(name, stream, tmp_path):
    wl.save(MODELS[name]().fit(stream), tmp_path / "m.wfa")
    model = wl.load(tmp_path / "m.wfa")
    luck = 0.02 if name == "merging" else 0  # the sample alone decides its states
    assert model.score(TEST) > MODELS[name]().fit(TRAIN[:550]).score(TEST) - luck
    np.testing.assert_allclose(model.predict_proba(TEST[:9]).sum(axis=1), 1)
    np.testing.assert_allclose(model.score_samples(stream), model.score_samples(TRAIN))
    assert len(wl.anomalies(model, TEST, 0.05)) < 0.1 * len(TEST)


def test_streamed_counts_are_the_counts(stream):
    models = (wl.NGramModel(4, discounts="closed-form").fit(data) for data in (stream, TRAIN))
    np.testing.assert_allclose(*(model.score_samples(TEST) for model in models))


def test_pruned_counts_stay_proper_and_keep_a_late_pattern(tmp_path, small_limits, monkeypatch):
    monkeypatch.setattr(counting, "MOST_NGRAMS", 3000)
    late = [["s1", "new", "s2", "newer"]] * (len(TRAIN) // 1000)
    path = write(tmp_path / "a.txt", TRAIN + late)
    model = wl.NGramModel(6).fit(wl.stream_sequences(path, part_bytes=20_000))
    assert model.predictor_.n_arcs <= 3010 < wl.NGramModel(6).fit(TRAIN).predictor_.n_arcs
    np.testing.assert_allclose(model.predict_proba(TEST[:99]).sum(axis=1), 1)
    assert model.score(TEST) > wl.NGramModel(2).fit(TRAIN).score(TEST)
    assert model.predict([late[0][:3]]) == ["newer"]


@pytest.mark.parametrize("name", ["spectral", "ngram", "merging"])
def test_updates_add_up_to_one_fit(name, tmp_path):
    later = [[*x, "new"] for x in TRAIN[300:400]]
    wl.save(MODELS[name]().partial_fit(TRAIN[:300]), tmp_path / "m.wfa")
    updated = wl.load(tmp_path / "m.wfa").partial_fit(later)
    probes = TEST[:20] + later[:5]
    expected = MODELS[name]().fit(TRAIN[:300] + later).score_samples(probes)
    np.testing.assert_allclose(updated.score_samples(probes), expected)


def test_a_model_from_fit_is_not_forgotten_in_an_update():
    model = wl.NGramModel().fit(TRAIN[:3000])
    before = model.score(TEST)
    model.partial_fit([["x", "y"]] * 30)
    assert model.score(TEST) == pytest.approx(before, rel=0.02)
    assert model.predict([["x"]]) == ["y"]


def test_what_an_update_keeps_is_bounded_and_even(monkeypatch):
    monkeypatch.setattr(history, "MOST_TOKENS", 6000)
    model, rng = wl.NGramModel(1), np.random.default_rng(0)
    for first in "abcd":
        model.partial_fit([[first, *rng.integers(99, size=5).tolist()] for _ in range(800)])
    assert len(model.history_.batch.tokens) <= 6000
    chances = dict(zip(model.symbols_, model.predict_proba([[]])[0], strict=True))
    assert chances["a"] == pytest.approx(chances["d"], rel=0.25)


def test_the_command_line_works_through_a_folder(cli, tmp_path, small_limits):
    (tmp_path / "logs").mkdir()
    for number in range(3):
        write(tmp_path / "logs" / f"{number}.txt", TEST[300 * number : 300 * number + 300])
    write(tmp_path / "all.txt", TEST[:900])
    assert "900 sequences" in cli("fit", "logs", "--method", "ngram", "--update", "m.wfa").err
    for command in ("score", "predict", "anomalies", "evaluate"):
        assert cli(command, "m.wfa", "logs/*.txt").rows == cli(command, "m.wfa", "all.txt").rows
    write(tmp_path / "more.txt", [["x", "y"]] * 20)
    assert (
        "keeps its model's --order"
        in cli("fit", "more.txt", "--update", "m.wfa", "--order", 2).error
    )
    cli("fit", "more.txt", "--update", "m.wfa")
    assert wl.load("m.wfa").predict([["x"]]) == ["y"]
    assert "No file matches" in cli("fit", "logs/*.csv").error


def test_a_full_disk_leaves_the_model_whole(cli, tmp_path, monkeypatch):
    write(tmp_path / "a.txt", TEST[:50])
    cli("fit", "a.txt", "--method", "ngram", "--update", "m.wfa")
    before = (tmp_path / "m.wfa").read_bytes()

    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert "m.wfa: No space left" in cli("fit", "a.txt", "--update", "m.wfa").error
    assert (tmp_path / "m.wfa").read_bytes() == before


def test_dask_collections_give_the_model_of_their_sequences():
    expected = wl.NGramModel().fit(TEST[:300]).score_samples(TEST)
    events = [(f"c{n}", s) for n, x in enumerate(TEST[:300]) for s in x]
    frame = dask.dataframe.from_pandas(pd.DataFrame(events, columns=["case", "activity"]), 7)
    with dask.config.set(scheduler="sync"):
        for collection in (dask.bag.from_sequence(TEST[:300], npartitions=11), frame):
            model = wl.NGramModel().fit(collection)
            np.testing.assert_allclose(model.score_samples(collection), expected[:300])


def read_or_die(part, mark):
    """Kill this worker, once, in the pass after the survey and the sample."""
    with open(mark, "a") as file:
        file.write("x")
    if os.path.getsize(mark) == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return part()


def test_a_cluster_gives_the_same_model_though_a_worker_dies(stream, tmp_path, cli, monkeypatch):
    expected = {name: MODELS[name]().fit(stream).score_samples(TEST) for name in ("spectral", "em")}
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster:
        with Client(cluster):
            parts = list(stream.parts)
            parts[3] = dask.delayed(read_or_die)(parts[3], str(tmp_path / "mark"))
            for name in ("spectral", "em"):
                model = MODELS[name]().fit(wl.Stream(parts, on_cluster=True))
                np.testing.assert_allclose(model.score_samples(TEST), expected[name])
            assert (tmp_path / "mark").stat().st_size > 3
        address = cluster.scheduler_address
        cli("fit", "train.txt", "--method", "ngram", "-o", "here.wfa")
        assert cli("fit", "train.txt", "--method", "ngram", "--scheduler", address).status == 0
    assert (tmp_path / "train.wfa").read_bytes() == (tmp_path / "here.wfa").read_bytes()
    monkeypatch.setattr(options, "CONNECTING_SECONDS", 0.3)
    assert "Cannot reach" in cli("fit", "train.txt", "--scheduler", address).error


def test_a_folder_is_guarded_and_read_in_the_models_spelling(cli, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "a.txt").write_text("0 1 0 1\n" * 9)
    (tmp_path / "logs" / "README").write_text("About these logs, at some length and then some.")
    wl.save(wl.NGramModel(2).fit([[0, 1]] * 9), tmp_path / "m.wfa")
    for _ in range(2):
        assert cli("fit", "logs", "--update", "m.wfa", "--method", "ngram").status == 0
    assert wl.load("m.wfa").symbols_ == [0, 1, wl.UNKNOWN, wl.END]
    assert "is an input" in cli("score", "m.wfa", "logs", "-o", "logs/a.txt").error


def test_a_few_very_long_sequences_are_streamed(tmp_path, small_limits):
    (tmp_path / "a.fa").write_text(f">x\n{'ACGGT' * 4000}\n" * 6)
    model = wl.SpectralModel().fit(wl.stream_sequences(tmp_path / "a.fa"))
    assert model.predict(["ACG", "ACGG"]) == ["G", "T"]
