"""Other tools load our files and give the same weights, and we load theirs."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
from oracles import signed_machine, strings_up_to

import wfalearn as wl

STRINGS = strings_up_to(3, 4)
PFA = wl.random_pfa(5, 3, mean_length=4)


@pytest.fixture
def parse(tmp_path):
    def call(text, **options):
        (tmp_path / "machine").write_text(text)
        return wl.read_automaton(tmp_path / "machine", **options)

    return call


@pytest.mark.parametrize("name", ["a.json", "a.pautomac", "a.fst"])
def test_round_trips_keep_weights_and_numbers(cli, name):
    gapped = wl.WFA(PFA.initial, PFA.transitions, PFA.final, [4, 1, 2])
    wl.save(gapped, "a.wfa")
    assert cli("convert", "a.wfa", name).status == cli("convert", name, "b.wfa").status == 0
    assert wl.load("b.wfa").with_alphabet(gapped.alphabet).equivalent(gapped)


@pytest.mark.parametrize("name", ["a.json", "a.pautomac", "a.fst"])
def test_a_symbol_that_no_arc_reads_is_kept(tmp_path, name):
    wl.write_automaton(wl.WFA([1], [[[0.5]], [[0]]], [0.5]), tmp_path / name)
    assert wl.read_automaton(tmp_path / name).weights([[0], [1]]).tolist() == [0.25, 0]
    assert wl.read_automaton(tmp_path / name).alphabet == [0, 1]


@pytest.mark.parametrize("way", ["2 1 a a 0", "0 2 a a 0", "0 2 a a Infinity\n2"])
def test_an_epsilon_loop_that_no_path_can_use_is_harmless(parse, way):
    machine = parse(f"0 1 a a 1\n2 2 <eps> <eps> 0\n{way}\n1")
    assert machine.weights(["a", ""]) == pytest.approx([math.exp(-1), 0])


def test_openfst_keeps_names_with_spaces(tmp_path):
    named = wl.WFA(PFA.initial, PFA.transitions, PFA.final, ["log in", "#", "0"])
    wl.write_automaton(named, tmp_path / "a.fst")
    assert wl.read_automaton(tmp_path / "a.fst").equivalent(named)


def test_openfst_gives_our_weights_and_we_give_its(tmp_path, parse):
    fst = pytest.importorskip("pywrapfst")

    def compiled(text):
        compiler = fst.Compiler(arc_type="log")
        compiler.write(text)
        return compiler.compile()

    def weight(machine, labels):
        line = "".join(f"{i} {i + 1} {s} {s}\n" for i, s in enumerate(labels)) + f"{len(labels)}\n"
        both = fst.compose(compiled(line).arcsort("olabel"), machine)
        costs = fst.shortestdistance(both, reverse=True, delta=1e-9)
        return math.exp(-float(costs[both.start()])) if costs else 0.0

    wl.write_automaton(PFA, tmp_path / "a.fst")
    theirs = compiled((tmp_path / "a.fst").read_text())
    np.testing.assert_allclose(
        [weight(theirs, [s + 1 for s in x]) for x in STRINGS], PFA.weights(STRINGS), rtol=1e-4
    )
    looped = compiled("7 3 0 0 0.5\n3 7 0 0 1.2\n3 3 1 1 1\n7 2 2 2 0.3\n2 3 0 0 2\n2 0.1\n3\n")
    strings = [[s + 1 for s in x] for x in strings_up_to(2, 3)]
    np.testing.assert_allclose(
        parse(looped.print()).weights(strings), [weight(looped, x) for x in strings], rtol=1e-4
    )


def test_openfst_columns(parse):
    assert parse("\n5 1 a\n1 1 # 0.5\n1\n")("a##") == pytest.approx(math.exp(-1))
    assert parse("0 1 a x\n1 2 <eps> y\n2", side="output")("xy") == 1
    assert parse("0 1 1 2\n1", side="acceptor")([1]) == pytest.approx(math.exp(-2))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 1 1 2\n1", "four columns"),
        ("0 1 a x\n1", "line 1: this is a transducer"),
        ("0 1 a a 0\n1 nan", "line 2: 'nan' is not a usable cost"),
        ("0 0 0 0 0\n0", "epsilon arcs diverges"),
        ("I: (state)\n\t(0) 1\nF: (state)\n\t(0,1) 0.5", "line 4: expected"),
        ("I: (state)\n\t(0) 1\n", "no section F"),
        ('{"automaton": {"nbL": 1}}', "not a scikit-splearn automaton"),
        ("", "is empty"),
    ],
)
def test_bad_files_are_named(parse, text, cause):
    with pytest.raises(wl.InputError, match=f"machine.*{cause}"):
        parse(text)


@pytest.mark.parametrize("name", ["a.fst", "a.pautomac"])
def test_signed_weights_are_refused_and_never_clipped(tmp_path, name):
    with pytest.raises(wl.InputError, match="negative weights"):
        wl.write_automaton(wl.WFA(*signed_machine(3, 2, 0)), tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_scikit_splearn_reads_our_files_and_we_read_its(tmp_path):
    pytest.importorskip("splearn")
    wl.write_automaton(PFA, tmp_path / "ours.json")
    wl.write_automaton(PFA, tmp_path / "ours.pautomac")
    script = f"""if True:
        import numpy
        numpy.float_ = numpy.float64  # it still uses this name of NumPy 1
        from splearn import Automaton
        loaded = Automaton.read("ours.json"), Automaton.load_Pautomac_Automaton("ours.pautomac")
        print([[float(a.val(list(x))) for x in {STRINGS}] for a in loaded])
        Automaton.write(loaded[0].transformation("classic", "factor"), "theirs.json")"""
    theirs = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    np.testing.assert_allclose(theirs, [PFA.weights(STRINGS)] * 2, rtol=1e-9)
    assert wl.read_automaton(tmp_path / "theirs.json").equivalent(PFA)


@pytest.mark.parametrize(("order", "ends"), [(2, True), (4, True), (3, False)])
def test_kenlm_gives_our_probabilities(tmp_path, order, ends):
    kenlm = pytest.importorskip("kenlm")
    model = wl.NGramModel(order, ends=ends).fit(wl.example_tickets(200))
    wl.write_automaton(model, tmp_path / "m.arpa")
    peer, test = (
        kenlm.Model(str(tmp_path / "m.arpa")),
        [*wl.example_tickets(20, 1), ["fix", "new", "open"]],
    )
    theirs = [peer.score(" ".join(x), eos=ends) for x in test]
    np.testing.assert_allclose(model.score_samples(test) / np.log(10), theirs, rtol=1e-4)


def test_hmmlearn_both_ways():
    endless = wl.random_hmm(4, 3, mean_length=None)
    assert wl.from_hmmlearn(wl.to_hmmlearn(endless)).equivalent(endless)
    strings = PFA.sample(300)
    for wfa in (PFA, wl.EMModel(4, "factored", n_init=1).fit(strings).automaton_):
        theirs = [wl.to_hmmlearn(wfa).score(np.array([*x, 3])[:, None]) for x in strings[:20]]
        np.testing.assert_allclose(theirs, wfa.log_weights(strings[:20]).logs, rtol=1e-9)


def test_public_files(public_data):
    example = wl.read_automaton(public_data / "formats/splearn/simple_example.json")
    assert example([]) == pytest.approx(1 / 3)
    folder = public_data / "formats/openfst"
    assert wl.read_automaton(folder / "fst.txt", side="input")("abc") == pytest.approx(math.exp(-4))
    assert wl.read_automaton(folder / "lexicon_opt.txt.gz", side="input").n_states > 1000
