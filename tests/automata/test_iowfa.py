import math
from itertools import product

import numpy as np
import pytest
from oracles import signed_machine, strings_up_to

import wfalearn as wl

PAIRS = [pair for pair in product([0, 1, None], ["x", "y", None]) if pair != (None, None)]
OUTPUTS = ["".join("xy"[s] for s in y) for y in strings_up_to(2, 8)]


def random_parts(seed, signed):
    rng = np.random.default_rng(seed)
    draw = rng.standard_normal if signed else rng.random
    return draw(2), {p: draw((2, 2)) * (0.02 if p[0] is None else 0.5) for p in PAIRS}, draw(2)


def alignments(x, y):
    if not x and not y:
        yield []
    for reads, writes in ((1, 1), (1, 0), (0, 1)):
        if len(x) >= reads and len(y) >= writes:
            first = x[0] if reads else None, y[0] if writes else None
            yield from ([first, *rest] for rest in alignments(x[reads:], y[writes:]))


def path_weight(parts, path):
    initial, matrices, final = parts
    return np.linalg.multi_dot([initial, *map(matrices.get, path), final])


def plain_weight(parts, x, y):
    return sum(path_weight(parts, path) for path in alignments(x, y))


def test_a_weight_is_the_sum_over_alignments():
    parts = random_parts(0, signed=True)
    machine, cases = wl.IOWFA(*parts), list(product(strings_up_to(2, 3), OUTPUTS[:15]))
    expected = [plain_weight(parts, x, y) for x, y in cases]
    X, Y = zip(*cases, strict=True)
    np.testing.assert_allclose(machine.weights(X, Y), expected, atol=1e-13)
    np.testing.assert_allclose(machine.invert().weights(Y, X), expected, atol=1e-13)
    np.testing.assert_allclose(machine.outputs(X[-1]).weights(Y[-15:]), expected[-15:], atol=1e-13)


def test_long_pairs_do_not_underflow():
    machine = wl.IOWFA([1], {("a", "x"): [[0.01]], ("a", None): [[0.02]]}, [1])
    expected = math.log(math.comb(900, 300)) + 300 * math.log(0.01) + 600 * math.log(0.02)
    assert machine.log_weights(["a" * 900], ["x" * 300]).logs[0] == pytest.approx(expected)
    np.testing.assert_allclose(machine.marginals("a" * 900), [[1 / 3, 2 / 3]] * 900)
    assert wl.IOWFA([1], {("a", "x"): [[0.01]]}, [1]).best_outputs("a" * 300)[0][0] == ["x"] * 300


def test_best_outputs_and_marginals_match_enumeration():
    parts, x = random_parts(1, signed=False), (0, 1)
    machine, shares, weights = wl.IOWFA(*parts), np.zeros((2, 3)), {}
    for y in OUTPUTS[:127]:
        for path in alignments(x, y):
            weight = path_weight(parts, path)
            weights[y] = weights.get(y, 0) + weight
            for position, (_, b) in enumerate(pair for pair in path if pair[0] is not None):
                shares[position, ["x", "y", None].index(b)] += weight
    best = machine.best_outputs(x, 5)
    assert ["".join(y) for y, _ in best] == sorted(weights, key=weights.get, reverse=True)[:5]
    assert best[0][1] == pytest.approx(max(weights.values()))
    np.testing.assert_allclose(machine.marginals(x), shares / sum(weights.values()), atol=1e-4)
    assert machine.project("input")(x) == pytest.approx(sum(weights.values()), rel=1e-4)


def test_composition_multiplies_by_the_acceptor():
    parts, other = random_parts(2, signed=True), signed_machine(3, 2, 0)
    machine, expected = wl.IOWFA(*parts), plain_weight(parts, (1, 0), "yxx")
    on_input = machine.compose(wl.WFA(*other))
    assert on_input((1, 0), "yxx") == pytest.approx(expected * other.weight((1, 0)))
    on_output = machine.compose(wl.WFA(*other, "xy"), "output")
    assert on_output((1, 0), "yxx") == pytest.approx(expected * other.weight((1, 0, 0)))


def test_moves_that_read_and_write_nothing_are_summed(tmp_path):
    machine = wl.IOWFA([1], {(None, None): [[0.5]], ("a b", 7): [[0.1]]}, [1])
    wl.save(machine, tmp_path / "t.wfa")
    wl.write_automaton(machine, tmp_path / "t.fst")
    for copy in (wl.load(tmp_path / "t.wfa"), wl.read_automaton(tmp_path / "t.fst", side="both")):
        assert copy(["a b"], [7]) == pytest.approx(2 * 0.1 * 2)
    with pytest.raises(wl.DivergenceError):
        wl.IOWFA([1], {(None, "x"): [[1.0]], ("a", "x"): [[1.0]]}, [1]).project("input")


def test_openfst_agrees_in_both_directions(tmp_path):
    fst = pytest.importorskip("pywrapfst")
    machine = wl.IOWFA(*random_parts(3, signed=False))
    wl.write_automaton(machine, tmp_path / "ours.fst")

    def compiled(text):
        compiler = fst.Compiler(arc_type="log64")
        compiler.write(text)
        return compiler.compile()

    def chain(labels):
        arcs = "".join(f"{i} {i + 1} {label} {label}\n" for i, label in enumerate(labels))
        return compiled(f"{arcs}{len(labels)}\n")

    theirs = compiled((tmp_path / "ours.fst").read_text()).arcsort()
    lattice = fst.compose(fst.compose(chain([2, 1]), theirs), chain([1, 2, 2]))
    cost = float(fst.shortestdistance(lattice, delta=1e-12, reverse=True)[lattice.start()])
    assert machine((1, 0), "xyy") == pytest.approx(math.exp(-cost), rel=1e-5)
    (tmp_path / "theirs.txt").write_text(lattice.print())
    back = wl.read_automaton(tmp_path / "theirs.txt", side="both")
    assert back([2, 1], [1, 2, 2]) == pytest.approx(math.exp(-cost), rel=1e-4)


def test_best_outputs_rank_signed_weights_by_value():
    matrices = {
        pair: m for pair, m in random_parts(4, signed=True)[1].items() if pair[0] is not None
    }
    matrices |= {pair: np.zeros((2, 2)) for pair in PAIRS if pair[0] is None}
    parts, x = (np.ones(2), matrices, np.array([1, -1])), (0, 1, 1)
    weights = {y: plain_weight(parts, x, y) for y in OUTPUTS[:15]}
    best = wl.IOWFA(*parts).best_outputs(x, 20)
    assert ["".join(y) for y, _ in best] == sorted(weights, key=weights.get, reverse=True)
    np.testing.assert_allclose([w for _, w in best], sorted(weights.values(), reverse=True))


def test_best_outputs_where_the_outputs_cancel_or_have_no_largest():
    cancelling = wl.IOWFA([1], {("a", "x"): [[0.5]], ("a", "y"): [[-0.5]]}, [1])
    assert cancelling.best_outputs("a") == [(["x"], pytest.approx(0.5))]
    with pytest.raises(wl.InputError, match="without a largest"):
        wl.IOWFA([1], {("a", "x"): [[-0.5]], (None, "x"): [[0.1]]}, [1]).best_outputs("a")
