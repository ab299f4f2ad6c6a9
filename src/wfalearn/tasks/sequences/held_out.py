"""What a model of sequences keeps of how it did on held-out data."""

from dataclasses import replace
from typing import TypedDict

from wfalearn.data.sample import Split
from wfalearn.predictors.protocol import Predictor
from wfalearn.runtime.arrays import Array
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.training.shards import Shards
from wfalearn.training.validation import Calibration, Validation


class HeldOut(TypedDict):
    """Two fields of a `FittedSequences`."""

    held_out_loss: float | None
    calibration: Calibration | None


def held_out(predictor: Predictor, validation: Validation | None) -> HeldOut:
    """Return those fields for a model whose final predictor this is."""
    if validation is None:
        return {"held_out_loss": None, "calibration": None}
    calibration = Calibration.of(validation, predictor)
    return {"held_out_loss": in_bits(validation.loss), "calibration": calibration}


def validated_on[Fitted: FittedSequences](
    model: Fitted, shards: Shards, probabilities: Array
) -> Fitted:
    """Judge a model by the probabilities that it gives a stream's held-out part."""
    held = shards.held
    validation = Validation(Split(held, held, held.weights), held, probabilities)
    calibration = replace(Calibration.of(validation, model.predictor), is_cut=shards.is_cut)
    return replace(model, held_out_loss=in_bits(validation.loss), calibration=calibration)
