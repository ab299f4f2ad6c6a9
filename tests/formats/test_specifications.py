"""What the formats' own tools accept: FlexFringe, FASTQ, OpenFst and Cassandra's POMDP parser."""

import math

import numpy as np
import pytest

import wfalearn as wl
from wfalearn.formats.labelled import parse_abbadingo


@pytest.mark.parametrize(
    "text",
    [
        "3 2:1\n1 2 x:0.25 y:4\n0 0\n-1 1 y:1\n",
        "3 2\n1 2 x/p y/q\n0 0\n-1 1 y/p\n",
        "3:ds/size,f/age 2:f/time,t/cost\n1 2:1.0,2.0 x:1,2.5/p y:3,1/q\n0 0:1.0,1.0\n-1 1/z y",
        "3:1 2\r\n1:0.5 2 x y \r\n0:7 0\r\n-1:2 1 y\r\n",
        "3,2:1\n1,2,x:0.25,y/q\n0,0,,\n-1,1,y:1,\n",
    ],
)
def test_flexfringe_annotations_are_dropped(read, text):
    corpus = read(text)
    assert (list(corpus), corpus.labels) == ([["x", "y"], [], ["y"]], [1, 0, None])
    assert corpus.reading["format"] == "abbadingo"


def test_flexfringe_symbols_may_be_numbers_and_fit_spice_too(read):
    assert list(read("2 2:1\n2 1 0:0.5\n2 1 1:0.5\n")) == [[0], [1]]


def test_symbols_can_be_kept_whole(read):
    text = "2 3\nok:1 2 GET/a GET/b\nbad 1 /home\n"
    with pytest.warns(UserWarning, match="--split words"):
        assert list(read(text)) == [["GET", "GET"], ["/home"]]
    corpus = parse_abbadingo(text.split("\n"), "a", whole_symbols=True)
    assert (list(corpus), corpus.labels) == ([["GET/a", "GET/b"], ["/home"]], ["ok:1", "bad"])


def test_a_model_of_words_goes_on_reading_words(read):
    corpus = read("2 2:1\n1 1 x:3\n0 1 y:4\n", like={"format": "words"})
    assert corpus[1] == ["1", "1", "x:3"]


def test_wrapped_fastq(read):
    corpus = read("@empty\n\n+\n\n@a b\nAC\ngt\nA\n+a b\n@I\n+I\n@\n@c\nTT\n+\n+\nI")
    assert (corpus.ids, list(corpus)) == (["empty", "a", "c"], [[], list("ACGTA"), list("TT")])


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ("@b\nAC\nGT\n+\nII\n@cc\nA\n+\nI", "line 5: .* does not have 4 qualities"),
        ("@b\nAC\n@c\nA\n+\nI", r"line 5: .* has no \+"),
        ("@b\nAC\n", "line 5: .* is cut short"),
        ("@b\n#C\n+\nII", "line 6: '#' is not a residue"),
    ],
)
def test_faulty_fastq(read, second, cause):
    with pytest.raises(wl.InputError, match=cause):
        read("@a\nA\n+\nI\n" + second, "reads.fq")


def test_a_description_in_pir_is_not_taken_for_residues(read):
    with pytest.raises(wl.InputError, match="is a PIR file"):
        read(">P1;ONE\nsome protein\nMKV\nLL*\n")
    assert read(">P1;ONE\nMKV*\n")[0] == list("MKV*")


def test_a_no_break_space_is_part_of_a_word_in_brackets():
    assert wl.parse_trees("(NP (CD 2\u00a01/2) (NNS cups))")[0].words == ["2\u00a01/2", "cups"]


@pytest.fixture
def machine(tmp_path):
    def call(text, table=None, output_table=None, **options):
        for suffix, content in (("", text), (".syms", table), (".osyms", output_table)):
            if content:
                (tmp_path / f"a.fst{suffix}").write_text(content)
        return wl.read_automaton(tmp_path / "a.fst", **options)

    return call


DIGITS = "<eps> 0\n0 1\n1 2\n2 3\n"


@pytest.mark.parametrize(
    ("text", "table"),
    [
        ("0 1 0 0.25\n1 1 2 1\n1 2 1\n2 0.5", DIGITS),
        ("0 1 0 0.25\n1 2 <eps> 1\n2 2 1 3\n2", DIGITS),
        ("0 1 1 0.25\n1 2 0 2\n2", "- 0\n1 5\n0 9\n"),
        ("0 01 1 0.5\n1 2 -\n001 2 0 2\n02", "- 0\n1 5\n0 9\n"),
    ],
)
def test_labels_are_looked_up_as_openfst_does(machine, tmp_path, text, table):
    fst = pytest.importorskip("pywrapfst")
    ours = machine(text, table, side="acceptor")
    symbols = fst.SymbolTable.read_text(str(tmp_path / "a.fst.syms"))

    def compiled(lines):
        compiler = fst.Compiler(arc_type="log", acceptor=True, isymbols=symbols)
        compiler.write(lines + "\n")
        return compiler.compile()

    def weight(string):
        line = "".join(f"{i} {i + 1} {s}\n" for i, s in enumerate(string)) + str(len(string))
        both = fst.compose(compiled(line), compiled(text).arcsort())
        costs = fst.shortestdistance(both, reverse=True, delta=1e-9)
        return math.exp(-float(costs[both.start()])) if costs else 0.0

    letters = list(ours.alphabet)
    strings = [[], *([a] for a in letters), *([a, b] for a in letters for b in letters)]
    expected = list(map(weight, strings))
    assert any(expected)
    np.testing.assert_allclose(ours.weights(strings), expected, rtol=1e-5)


def test_digits_can_be_declared_numbers(machine):
    text = "0 1 0 0.5\n1 2 1 0.5\n2"
    assert machine(text, DIGITS)([0, 1]) == pytest.approx(math.exp(-1))
    assert machine(text, DIGITS, labels="numbers")([0]) == pytest.approx(math.exp(-1))


def test_our_own_numbers_are_not_taken_for_names(tmp_path):
    # The labels written are 0, 1 and 2, which are all names in the table too.
    wfa = wl.WFA([1], [[[0.5]], [[0.25]], [[0]]], [0.25])
    wl.write_automaton(wfa, tmp_path / "a.fst")
    assert wl.read_automaton(tmp_path / "a.fst").equivalent(wfa)


def test_costs_that_equal_their_labels_are_not_dropped(machine):
    text = "0 1 3 3\n1 2 1 1\n2"
    with pytest.raises(wl.InputError, match=r"four columns.*--side acceptor"):
        machine(text)
    assert machine(text, side="acceptor")([3, 1]) == pytest.approx(math.exp(-4))
    assert machine(text, side="input")([3, 1]) == 1


def test_a_table_of_outputs_shows_that_digits_are_no_costs(machine):
    with pytest.raises(wl.InputError, match="this is a transducer"):
        machine("0 1 two 2\n1", "<eps> 0\ntwo 1\n", DIGITS)


def test_other_spellings_of_labels(machine):
    assert machine("0 1 00\n1 2 07\n2 3 7\n3")([7, 7]) == 1
    assert machine("0 1 @0@ @0@\n1 2 a a\n2")("a") == 1
    assert machine("0 1 a\n1\n", side="output")("a") == 1
    assert machine("0 1 A\n0 1 a\n1", "<eps> 0\nA 1\na 1\n")("a") == 2
    with pytest.raises(wl.InputError, match="label 'b' is not in the symbol table"):
        machine("0 1 b\n1", "<eps> 0\na 1\n")


def test_binary_files_say_how_to_print_them(tmp_path):
    fst = pytest.importorskip("pywrapfst")
    paths = {kind: str(tmp_path / kind) for kind in ("FST", "symbol table", "archive")}
    fst.VectorFst().write(paths["FST"])
    fst.SymbolTable().write(paths["symbol table"])
    writer = fst.FarWriter.create(paths["archive"])
    writer.add("one", fst.VectorFst())
    del writer
    for kind, path in paths.items():
        with pytest.raises(wl.InputError, match=f"is a binary {kind}.*Print it with"):
            wl.read_automaton(path)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("automaton:\n  nbL: 2\n", "is YAML"),
        ("I: (state)\n(0) 0.5 (1) 0.5\n", "line 2: expected"),
        ("I: (state)\n(0) 1\nI: (state)\n", "line 3: a second section I"),
    ],
)
def test_other_automata_are_not_half_read(machine, text, cause):
    with pytest.raises(wl.InputError, match=cause):
        machine(text)


@pytest.fixture
def pomdp(tmp_path):
    def call(text):
        (tmp_path / "a.pomdp").write_text(text)
        return wl.read_pomdp(tmp_path / "a.pomdp")

    return call


SETS = "states: 3 actions: 1 observations: 2\n"
STILL = "\nT: * identity O: * uniform\n"


@pytest.mark.parametrize(
    ("entry", "mean"),
    [
        ("R: * : * : * : * - 2", -2),
        ("R: * : * : * : * +\n2.5", 2.5),
        ("R:*:*:*:*-2e-1", -0.2),
        ("R: * : * : * 1-4", -1.5),
        ("R: * : * - 1 - 3 -1 -3 -1.- 3", -2),
    ],
)
def test_a_sign_is_a_token_of_its_own(pomdp, entry, mean):
    assert pomdp(SETS + STILL + entry).forecast([0]).rewards == pytest.approx(mean)


def test_a_start_vector_is_never_a_list_of_states(pomdp):
    named = "states: 1 2 3 actions: 1 observations: 1 start: 1 0 0"
    assert pomdp(named + STILL).initial.tolist() == [1, 0, 0]
    assert pomdp(SETS + "start: 2" + STILL).initial.tolist() == [0, 0, 1]
    with pytest.raises(wl.InputError, match="line 2: expected 3"):
        pomdp(SETS + "start: 0 1" + STILL)
    with pytest.raises(wl.InputError, match="line 2: expected an entry"):
        pomdp(SETS + "start excluding: 0" + STILL)


@pytest.mark.parametrize("rewards", ["R: go : a : b 8", "R: go : a 0 8", "R: go 0 8 0 0"])
def test_an_mdp_observes_its_state(pomdp, rewards):
    system = pomdp(f"states: a b actions: go start: a T: go 0.75 0.25 0 1 {rewards}")
    forecast = system.forecast(["go"])
    assert list(system.observations) == ["a", "b"]
    assert forecast.observations.tolist() == [[[0.75, 0.25]]]
    assert forecast.rewards == pytest.approx(2)
