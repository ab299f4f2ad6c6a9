"""How the files of each released format version become those of the next, as they are loaded."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

Build = Callable[[str, Any], Any]
"""Puts a value together from a tag and a content of the newer version."""

Migration = Mapping[str, Callable[[Any, Build], Any]]
"""For each tag that changed, a function from its old content to the value. The values inside the
content have been loaded already."""

SEQUENCE_ESTIMATORS = (
    "EMModel", "GivenModel", "MergingModel", "NGramModel", "SequenceModel", "SpectralModel",
    "WindowModel",
)  # fmt: skip
OTHER_ESTIMATORS = (
    "Parser", "PSR", "SequenceClassifier", "SequenceRegressor", "Tagger", "Transducer", "TreeModel",
)  # fmt: skip


def _estimator_of_format_1(tag: str, content: dict[str, Any], build: Build) -> Any:
    """Format 1 has an estimator's attributes, where format 2 has its model."""
    parameters = content["parameters"]
    fields = {name.removesuffix("_"): value for name, value in content["fitted"].items()}
    if tag in SEQUENCE_ESTIMATORS:
        _complete_sequence_model(fields, parameters)
    elif tag == "PSR":
        fields["ensemble"] = None
    if "reading" in fields:
        fields["reading"] = _reading_of_format_1(fields["reading"], build, tag)
    model = build(f"Fitted{tag}", fields)
    return build("Estimator", {"tag": tag, "parameters": parameters, "model": model})


def _reading_of_format_1(old: dict[str, Any], build: Build, tag: str = "") -> Any:
    """Format 1 has a dictionary. It is completed so that files are still read as they were then."""
    new = {name: value for name, value in old.items() if value is not None}
    if "split" in new:  # a cell's mark was the separator, and that between cells the delimiter
        new["split"] = new.pop("separator", None) or new["split"]
    elif "sequence" in new:
        new["split"] = "literals"
    elif new.get("format") == "abbadingo":
        new["split"] = "words"
    if "delimiter" in new:
        new["separator"] = new.pop("delimiter")
    if tag == "Transducer":  # nothing was taken for a dictionary's comments or probabilities
        new["format"] = "pairs"
        if column := new.get("outputs", {}).get("sequence"):  # each side of a workbook had its own
            new["label"] = column
    elif tag == "Tagger":  # columns went by position, whatever global.columns said
        new["format"] = "fields"
    if "outputs" in new:
        new["outputs"] = _reading_of_format_1(new["outputs"], build)
    elif "sequence" in new:
        new["weight"] = "none"
    return build("Reading", new | {"unicode": "verbatim"} if new else {})


def _complete_sequence_model(fields: dict[str, Any], parameters: dict[str, Any]) -> None:
    """Only an updated model has its sequences, and early files do not say how many it saw."""
    fields["history"] = fields.pop("memory", None)
    if "n_seen" not in fields:
        held = fields["calibration"]
        n_held = 0 if held is None else held.weights @ np.diff(held.offsets)
        fields["n_seen"] = float(max(8 * n_held, 1000))  # about an eighth was held out
    if parameters.get("max_memory") == 4.0:  # the default, which now follows the limit of every job
        parameters["max_memory"] = None
    if isinstance(parameters.get("n_states"), int):
        fields["n_states_asked"] = parameters["n_states"]
    if "members" in fields:
        fields["members"] = tuple(member.model for member in fields["members"])


def _history_of_format_1(memory: dict[str, Any], build: Build) -> Any:
    batch = memory.pop("batch")
    return build("History", memory | {"tokens": batch.tokens, "offsets": batch.offsets})


MIGRATIONS: dict[int, Migration] = {
    1: {
        **{
            tag: partial(_estimator_of_format_1, tag)
            for tag in SEQUENCE_ESTIMATORS + OTHER_ESTIMATORS
        },
        "Memory": _history_of_format_1,
        "Transduction": lambda fields, build: build("Transduction", fields | {"rescorers": ()}),
        "Policy": lambda fields, build: build("Policy", fields | {"evaluation": None}),
    },
}
