"""scikit-splearn's JSON."""

import json
from typing import Any

import numpy as np

from wfalearn.automata.conversions import convert
from wfalearn.automata.wfa import WFA
from wfalearn.formats.automata.names import numbered
from wfalearn.runtime.errors import InputError, require

KINDS = {"classic": "string", "prefix": "prefix", "suffix": "suffix", "factor": "substring"}


def parse_splearn(text: str, name: str) -> WFA:
    """Return the automaton for whole strings, whichever sums the file holds."""
    require(
        not text.lstrip().startswith("automaton:"),
        f'{name} is YAML, which is not read. Save it with Automaton.write(..., format="json").',
    )
    try:
        stored = json.loads(text)["automaton"]
        initial, final, *transitions = (
            array["numpy.ndarray"]["values"]
            for array in (stored["initial"], stored["final"], *stored["transitions"])
        )
        require(
            str(stored.get("nbL", len(transitions))) == str(len(transitions)),
            f"nbL says {stored.get('nbL')} symbols, but there are {len(transitions)} matrices.",
        )
        kind = KINDS[stored["type"]]
        return convert(WFA(initial, transitions, final), kind, "string")
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno}: not valid JSON ({error.msg}).") from None
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except (KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{name} is not a scikit-splearn automaton (at {error}).") from None


def format_splearn(wfa: WFA) -> str:
    def array(values: np.ndarray) -> dict[str, Any]:
        return {"numpy.ndarray": {"values": values.tolist(), "dtype": "float64"}}

    require(wfa.n_states and wfa.alphabet, "This format needs at least one state and one symbol.")
    wfa = numbered(wfa)
    stored = {
        "nbL": len(wfa.alphabet),
        "nbS": wfa.n_states,
        "initial": array(wfa.initial),
        "final": array(wfa.final),
        "transitions": list(map(array, wfa.transitions)),
        "type": "classic",
    }
    return json.dumps({"automaton": stored})
