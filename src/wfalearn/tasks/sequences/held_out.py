"""What a model of sequences keeps of how it did on held-out data."""

from dataclasses import replace
from typing import TypedDict, TypeVar

from wfalearn.data.sample import Split
from wfalearn.predictors.protocol import Predictor
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.training.shards import Shards
from wfalearn.training.validation import Calibration, Verdict

Fitted = TypeVar("Fitted", bound=FittedSequences)


class HeldOut(TypedDict):
    """Two fields of a `FittedSequences`."""

    held_out_loss: float | None
    calibration: Calibration | None


def held_out(predictor: Predictor, verdict: Verdict | None) -> HeldOut:
    """Return those fields for a model whose final predictor this is."""
    if verdict is None:
        return {"held_out_loss": None, "calibration": None}
    calibration = Calibration.of(verdict, predictor)
    return {"held_out_loss": in_bits(verdict.loss), "calibration": calibration}


def judged_on(model: Fitted, shards: Shards, probabilities: Array) -> Fitted:
    """Judge a model by the probabilities that it gives a stream's held-out part."""
    held = shards.held
    verdict = Verdict(Split(held, held, held.weights), held, probabilities)
    calibration = replace(Calibration.of(verdict, model.predictor), is_cut=shards.is_cut)
    return replace(model, held_out_loss=in_bits(verdict.loss), calibration=calibration)
