"""Plots of how a model was chosen and trained."""

import io
from collections import defaultdict
from typing import Any

import numpy as np

from wfalearn.automata.trees.wta import WTA
from wfalearn.automata.wfa import WFA
from wfalearn.data.corpus import Sequences
from wfalearn.data.encoding import encode_sample
from wfalearn.data.substrings import SubstringTrie
from wfalearn.hankel.basis import STATISTICS, Candidates
from wfalearn.hankel.blocks import count_blocks
from wfalearn.report.picture import Picture, plot_package, visible
from wfalearn.runtime.errors import check_choice, check_count, require
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.model import FittedSequences

LOSS = "held-out loss, bits a symbol"


def _axes(x_label: str, y_label: str, size: tuple[float, float] = (6.4, 4)) -> tuple[Any, Picture]:
    figure = plot_package("matplotlib.figure").Figure(figsize=size, layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.spines[["top", "right"]].set_visible(False)

    def render(format: str) -> bytes:
        stream = io.BytesIO()
        figure.savefig(stream, format=format, dpi=120)
        return stream.getvalue()

    return axes, Picture(render, ("svg", "png", "pdf"))


def _recorded(model: FittedSequences, attribute: str, needs: str) -> Any:
    values = getattr(model, attribute, [])
    require(len(values), f"This plot needs {needs}.")
    return values


def _trials(model: FittedSequences) -> dict[str, list[dict[str, Any]]]:
    by_basis = defaultdict(list)
    for trial in _recorded(model, "search", "a spectral model that chose its rank or basis"):
        damping = f", damping {trial['damping']:g}" if trial["damping"] else ""
        by_basis[f"length {max(trial['basis_length'])}{damping}"].append(trial)
    return by_basis


@on_model
def plot_singular_values(model: FittedSequences) -> Picture:
    """Plot the singular values of a spectral model's block. A drop shows the rank.

    Args:
        model: A fitted `SpectralModel`.

    Returns:
        A picture that a notebook shows, and that `save` writes.

    Examples:
        >>> wl.plot_singular_values(wl.SpectralModel().fit(["ab", "ac"] * 20)).formats
        ('svg', 'png', 'pdf')
    """
    values = _recorded(model, "singular_values", "a spectral model")
    axes, picture = _axes("rank", "singular value")
    axes.semilogy(np.arange(1, len(values) + 1), values, ".-")
    if noise := getattr(model, "noise_level", None):
        axes.axhline(noise, color="grey", linestyle="--", label="noise")
        axes.legend(frameon=False)
    return picture


@on_model
def plot_ranks(model: FittedSequences) -> Picture:
    """Plot held-out loss against the number of states, for each basis that was tried.

    Args:
        model: A `SpectralModel` that chose its rank or its basis.

    Returns:
        A picture that a notebook shows, and that `save` writes.

    Examples:
        >>> wl.plot_ranks(wl.SpectralModel().fit(["ab", "ac"] * 20)).formats
        ('svg', 'png', 'pdf')
    """
    axes, picture = _axes("states", LOSS)
    for name, trials in _trials(model).items():
        ranks, losses = ([trial[key] for trial in trials] for key in ("n_states", "loss"))
        axes.semilogx(ranks, losses, ".-", label=name)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.legend(frameon=False)
    return picture


@on_model
def plot_bases(model: FittedSequences) -> Picture:
    """Plot held-out loss against the size of each basis that was tried, at its best rank.

    Args:
        model: A `SpectralModel` that chose its rank or its basis.

    Returns:
        A picture that a notebook shows, and that `save` writes.

    Examples:
        >>> wl.plot_bases(wl.SpectralModel().fit(["ab", "ac"] * 20)).formats
        ('svg', 'png', 'pdf')
    """
    axes, picture = _axes("rows and columns in the basis", LOSS)
    for name, trials in _trials(model).items():
        best = min(trials, key=lambda trial: trial["loss"])
        label = f"{name}, {best['n_states']} states"
        axes.plot(sum(best["basis_shape"]), best["loss"], "o", label=label)
    axes.legend(frameon=False)
    return picture


@on_model
def plot_learning_curve(model: FittedSequences) -> Picture:
    """Plot held-out loss against epochs, for an EM model or a mixture's EM members.

    Args:
        model: An `EMModel` or a `SequenceModel`, fitted with data to hold out.

    Returns:
        A picture that a notebook shows, and that `save` writes.

    Examples:
        >>> wl.plot_learning_curve(wl.EMModel(2).fit(["ab", "ac"] * 20)).formats
        ('svg', 'png', 'pdf')
    """
    members: list[Any] = getattr(model, "members", [model])
    trained = [member for member in members if getattr(member, "learning_curve", None)]
    require(trained, "This plot needs a model trained by EM with held-out stopping.")
    axes, picture = _axes("epoch", LOSS)
    for member in trained:
        epochs, losses = zip(*member.learning_curve, strict=True)
        axes.plot(epochs, losses, ".-", label=f"{member.n_states} states")
    axes.legend(frameon=False)
    return picture


def plot_hankel(X: Sequences, size: int = 20, hankel: str = "substring") -> Picture:
    """Plot the Hankel block of the most frequent strings. ^ is the start, and $ the end.

    Args:
        X: Whole sequences.
        size: The most rows, and columns.
        hankel: What a cell counts, as for `SpectralModel`.

    Returns:
        A picture that a notebook shows, and that `save` writes.

    Examples:
        >>> wl.plot_hankel(["ab", "ac"], size=4).formats
        ('svg', 'png', 'pdf')
    """
    check_choice("hankel", hankel, STATISTICS)
    encoding, sample = encode_sample(X, None, ends=True)
    trie = SubstringTrie(sample)
    basis = Candidates(trie, hankel, np.inf).frequent((3, 3), check_count("size", size))
    require(len(basis.columns), "The sequences are too long to show as a block of whole strings.")
    names = [*(visible(symbol, 14) for symbol in encoding.coded), "?", "$", "^"]

    def label(node: int) -> str:
        if not node:
            return "ε"
        return f"{label(trie.head[node]).removesuffix('ε')} {names[trie.last[node]]}"

    axes, picture = _axes("what follows", "what comes before", (8, 7))
    counts = count_blocks(trie, basis).matrix().toarray()
    image = axes.imshow(np.ma.masked_equal(counts, 0), norm="log", cmap="viridis_r")
    text = {"fontsize": 7, "parse_math": False}
    axes.set_xticks(range(len(basis.columns)), list(map(label, basis.columns)), rotation=90, **text)
    axes.set_yticks(range(len(basis.rows)), list(map(label, basis.rows)), **text)
    axes.figure.colorbar(image, label="count", shrink=0.7)
    return picture


def plot_truncation(automaton: WFA | WTA) -> Picture:
    """Plot the relative l2 error of `truncate(n)` against n.

    Args:
        automaton: A `WFA` or a `WTA` that needs at least two states.

    Returns:
        A picture that a notebook shows, and that `save` writes.

    Examples:
        >>> wl.plot_truncation(wl.WFA([1, 1], [[[0.5, 0], [0, 0.1]]], [1, 1], "a")).formats
        ('svg', 'png', 'pdf')
    """
    require(isinstance(automaton, WFA | WTA), "This plot needs a WFA or a WTA.")
    machine: Any = automaton
    rank, size = len(machine.singular_values()), machine.inner(machine) ** 0.5
    require(rank > 1, "This automaton needs at most one state, so there is nothing to cut.")
    sizes = np.unique(np.geomspace(1, rank - 1, 20).round().astype(int)).tolist()
    axes, picture = _axes("states", "relative l2 error")
    axes.semilogy(sizes, [machine.distance(machine.truncate(n)) / size for n in sizes], ".-")
    return picture
