"""The HTML report."""

from importlib.resources import files
from typing import Any

import numpy as np

from wfalearn.analysis.anomalies.judgement import Judge, Judgement, as_corpus
from wfalearn.data.alphabet import END
from wfalearn.data.corpus import Corpus, Sequences, describe_reading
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
    """Return one self-contained HTML page about some data and a model, and write it if asked.

    `finished=False` is for cases in progress, whose end is not judged.
    """
    jinja2, _ = plot_package("jinja2"), plot_package("pygraphviz")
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
    copies, counts = np.bincount(inverse), np.bincount(batch.tokens, minlength=1)
    commonest = np.argsort(-counts, kind="stable")[: min(N_SYMBOLS, np.count_nonzero(counts))]
    variants = Corpus.from_codes(distinct, corpus.alphabet)
    return {
        "n_cases": len(corpus),
        "n_events": len(batch.tokens),
        "n_symbols": np.count_nonzero(counts),
        "n_variants": distinct.size,
        "lengths": np.quantile(batch.lengths, [0, 0.5, 1]),
        "reading": describe_reading(corpus.reading),
        "symbols": [
            (corpus.alphabet[code], counts[code], counts[code] / counts.max()) for code in commonest
        ],
        "variants": [
            (
                variants[row][:EVENTS_SHOWN],
                distinct.lengths[row] - EVENTS_SHOWN,
                copies[row] / len(corpus),
            )
            for row in np.argsort(-copies, kind="stable")[:N_VARIANTS]
            if copies[row] > 1
        ],
    }


def _bits_per_event(model: FittedSequences, corpus: Corpus, finished: bool) -> float | None:
    """Return the model's loss on this data, or None if it has nothing to predict."""
    distinct, inverse = model.encoding.prefixes(corpus).distinct()
    batch, copies = model.encoding.closed(distinct) if finished else distinct, np.bincount(inverse)
    if not len(batch.tokens):
        return None
    logs = log_probabilities(model.predictor, batch)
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
    cases = []
    for row, anomaly in zip(rows, judged.anomalies(rows), strict=True):
        sequence = corpus[row]
        (bits,) = model.surprise([sequence])
        n_events = min(len(sequence) + finished, len(bits))
        start = max(0, min(anomaly.position - EVENTS_SHOWN // 2, n_events - EVENTS_SHOWN))
        shown = slice(start, min(start + EVENTS_SHOWN, n_events))
        shades = np.minimum(bits[shown] / DARKEST_BITS, 1)
        cases.append(
            {
                "anomaly": anomaly,
                "n_alike": copies[judged.variants[row]] - 1,
                "start": start,
                "events": list(zip([*sequence, END][shown], shades, bits[shown], strict=True)),
                "n_after": n_events - shown.stop,
            }
        )
    n_ordinary = judge.reference.size
    rate = 0.01 if n_ordinary >= 99 else 0.05 if n_ordinary >= 19 else None
    n_flagged = len(judged.oddest(rate)) if rate else 0
    return {"cases": cases, "rate": rate, "n_flagged": n_flagged, "end": END}
