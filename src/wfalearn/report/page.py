"""The HTML report."""

from importlib.resources import files
from typing import Any

import numpy as np

from wfalearn.analysis.anomalies.judgement import Judge, Judgement, as_corpus
from wfalearn.data.alphabet import END
from wfalearn.data.corpus import Corpus, Sequences
from wfalearn.formats.files import PathLike, replacing
from wfalearn.predictors.protocol import log_probabilities
from wfalearn.report.diagram import draw, percent
from wfalearn.report.picture import plot_package, visible
from wfalearn.runtime.errors import require
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.model import on_model
from wfalearn.tasks.sequences.model import FittedSequences

BASELINES = ("Frequencies alone", "The last event", "The last two events")
N_SYMBOLS, N_VARIANTS, N_ODD = 12, 5, 15
EVENTS_SHOWN = 40
DARKEST_BITS = 12


@on_model
def html_report(
    model: FittedSequences,
    X: Sequences,
    path: PathLike | None = None,
    *,
    title: str = "Sequences",
    finished: bool = True,
) -> str:
    """Make one self-contained HTML page about some data and a model. Needs the `plot` extra.

    Args:
        model: A fitted model of sequences.
        X: The sequences to describe and to judge.
        path: A file to write the page to.
        title: The page's heading.
        finished: False for cases in progress, whose end is not judged.

    Returns:
        The page.

    Examples:
        >>> cases = ["ab", "ac"] * 20
        >>> "<h1>Orders</h1>" in wl.html_report(wl.MergingModel().fit(cases), cases, title="Orders")
        True
    """
    jinja2 = plot_package("jinja2")
    plot_package("pygraphviz")  # to fail before the work, if it is missing
    corpus = as_corpus(model, X)
    require(len(corpus), "There are no sequences to report on.")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"visible": visible, "percent": percent, "number": "{:,.0f}".format}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    page = template.render(
        title=title,
        data=_data(corpus),
        bits_here=_bits_per_event(model, corpus, finished),
        quality=_quality(model),
        model=model.summary(),
        diagram=draw(model, data=corpus, finished=finished)._repr_svg_(),
        odd=_odd(model, corpus, finished),
    )
    if path is not None:
        with replacing(path) as stream:
            stream.write(page.encode("utf-8", "replace"))
    return page


def _data(corpus: Corpus) -> dict[str, Any]:
    batch = corpus.batch
    distinct, inverse = batch.distinct()
    copies = np.bincount(inverse, corpus.weights)
    counts = np.bincount(distinct.tokens, np.repeat(copies, distinct.lengths), minlength=1)
    commonest = np.argsort(-counts, kind="stable")[: min(N_SYMBOLS, np.count_nonzero(counts))]
    variants, shares = Corpus.from_codes(distinct, corpus.alphabet), copies / copies.sum()
    return {
        "n_cases": copies.sum(),
        "n_events": counts.sum(),
        "n_symbols": np.count_nonzero(counts),
        "n_variants": distinct.size,
        "lengths": np.quantile(batch.lengths, [0, 0.5, 1]),
        "reading": str(corpus.reading),
        "symbols": [(corpus.alphabet[i], counts[i], counts[i] / counts.max()) for i in commonest],
        "variants": [
            (variants[i][:EVENTS_SHOWN], distinct.lengths[i] - EVENTS_SHOWN, shares[i])
            for i in np.argsort(-copies, kind="stable")[:N_VARIANTS]
            if copies[i] > 1
        ],
    }


def _bits_per_event(model: FittedSequences, corpus: Corpus, finished: bool) -> float | None:
    """Return the model's loss on this data, or None if it has nothing to predict."""
    distinct, inverse = model.encoding.prefixes(corpus).distinct()
    batch = model.encoding.closed(distinct) if finished else distinct
    if not len(batch.tokens):
        return None
    logs, copies = log_probabilities(model.predictor, batch), np.bincount(inverse, corpus.weights)
    return in_bits(float(-(copies @ logs) / (copies @ batch.lengths)))


def _quality(model: FittedSequences) -> list[tuple[str, float]]:
    if model.held_out_loss is None:
        return []
    guessing = "Guessing at random", float(np.log2(max(len(model.symbols) - 1, 2)))
    baselines = zip(BASELINES, model.baseline_losses, strict=False)
    return [guessing, *baselines, ("This model", model.held_out_loss)]


def _odd(model: FittedSequences, corpus: Corpus, finished: bool) -> dict[str, Any]:
    """Show each distinct odd sequence once."""
    judge = Judge(model)
    judged = Judgement(judge, corpus, finished)
    ranked, copies = judged.oddest(), np.bincount(judged.variants)
    firsts = np.unique(judged.variants[ranked], return_index=True)[1]
    rows = ranked[np.sort(firsts)[:N_ODD]]
    cases = [
        {"anomaly": anomaly, "n_alike": copies[judged.variants[row]] - 1}
        | _excerpt(model, corpus[row], anomaly.position, finished)
        for row, anomaly in zip(rows, judged.anomalies(rows), strict=True)
    ]
    # The smallest p-value is 1 / (1 + the number of ordinary cases).
    rate = next((rate for rate in (0.01, 0.05) if judge.reference.size + 1 >= 1 / rate), None)
    n_flagged = len(judged.oddest(rate)) if rate else 0
    return {"cases": cases, "rate": rate, "n_flagged": n_flagged, "end": END}


def _excerpt(model: FittedSequences, case: list[Any], position: int, finished: bool) -> dict:
    """Return the events around a position, each with its shade and its surprise."""
    (bits,) = model.surprise([case])
    n_events = min(len(case) + 1 if finished else len(case), len(bits))
    start = max(0, min(position - EVENTS_SHOWN // 2, n_events - EVENTS_SHOWN))
    shown = slice(start, min(start + EVENTS_SHOWN, n_events))
    shades = np.minimum(bits[shown] / DARKEST_BITS, 1)
    events = list(zip([*case, END][shown], shades, bits[shown], strict=True))
    return {"start": start, "events": events, "n_after": n_events - shown.stop}
