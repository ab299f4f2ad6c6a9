"""How the files of each released format version become those of the next, as they are loaded."""

from typing import Any

import numpy as np

from wfalearn.storage.model_file import Migration

SEQUENCE_MODELS = (
    "EMModel",
    "GivenModel",
    "MergingModel",
    "NGramModel",
    "SequenceModel",
    "SpectralModel",
    "WindowModel",
)


def _add_history(stored: dict[str, Any]) -> dict[str, Any]:
    """In format 1 only an updated model has its sequences, and some do not say how many it saw."""
    fitted = stored["fitted"]
    fitted["history_"] = fitted.pop("memory_", None)
    if "n_seen_" not in fitted:
        held = fitted["calibration_"]
        n_held = 0 if held is None else held.weights @ np.diff(held.offsets)
        fitted["n_seen_"] = float(max(8 * n_held, 1000))  # about an eighth was held out
    return stored


def _flatten_batch(memory: dict[str, Any]) -> dict[str, Any]:
    batch = memory.pop("batch")
    return memory | {"tokens": batch.tokens, "offsets": batch.offsets}


MIGRATIONS = {
    1: Migration(
        changes={
            **dict.fromkeys(SEQUENCE_MODELS, _add_history),
            "Memory": _flatten_batch,
            "PSR": lambda stored: stored | {"fitted": stored["fitted"] | {"ensemble_": None}},
            "Policy": lambda fields: fields | {"evaluation": None},
        },
        tags={"Memory": "History"},
    ),
}
