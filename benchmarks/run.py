"""Runs wfalearn beside its peers, and prints or rewrites the tables of docs/benchmarks.md.

python benchmarks/run.py [SUITE ...] [--write]
"""

import argparse
import re

import automata
import commands
import control
import cores
import em
import faults
import labelled
import live
import logs
import methods
import mixture
import ngram
import pairs
import scale
import shapes
import spectral
import startup
import toolbox
import trees
from harness import ROOT

SUITES = {
    "spice": mixture.spice,
    "thorough": mixture.thorough,
    "language": mixture.language,
    "lengths": mixture.fixed_lengths,
    "cores": cores.speed_ups,
    "truth": mixture.known_truth,
    "long": mixture.long_sequences,
    "logs": logs.event_logs,
    "hdfs": logs.hdfs,
    "faults": faults.in_the_training_file,
    "histories": faults.after_a_faulty_history,
    "live": live.following,
    "reading": logs.reading,
    "xes": logs.reading_xes,
    "hmmlearn": em.against_hmmlearn,
    "starts": em.starts,
    "kenlm": ngram.against_kenlm,
    "kenlm-scoring": ngram.scoring_against_kenlm,
    "splearn": spectral.against_splearn,
    "spectral": spectral.default_quality,
    "spectral-rank": spectral.high_rank,
    "operations": toolbox.operations,
    "minimize": toolbox.against_splearn,
    "queries": toolbox.queries,
    "distil": toolbox.distillation,
    "labelled": labelled.real_data,
    "languages": labelled.regular_languages,
    "values": labelled.automaton_values,
    "aalpy": labelled.against_aalpy,
    "cvxpy": labelled.against_cvxpy,
    "completion": labelled.large_block,
    "tagging": pairs.tagging,
    "pronunciation": pairs.pronunciation,
    "spelling": pairs.spelling,
    "control": control.known_systems,
    "policies": control.other_policies,
    "thin-logs": control.thin_logs,
    "parsing": trees.parsing,
    "parser-training": trees.spectral_against_em,
    "nltk": trees.against_nltk,
    "growth": scale.growth,
    "zipf": scale.zipf_growth,
    "sharing": scale.sharing,
    "shapes": shapes.every_estimator,
    "methods": methods.every_method,
    "automata": automata.every_operation,
    "commands": commands.every_command,
    "startup": startup.command_times,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--write", action="store_true", help="rewrite the tables in the docs")
    arguments = parser.parse_args()
    page = ROOT / "docs" / "benchmarks.md"
    for name in arguments.suites or SUITES:
        header, *rows = SUITES[name]()
        lines = [header, ["---"] * len(header), *rows]
        table = "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)
        print(f"{name}\n{table}", flush=True)
        if arguments.write:
            marker = f"<!-- {name} -->\n"
            before, after = page.read_text("utf-8").split(marker)
            page.write_text(before + marker + table + re.sub(r"\A(\|.*\n)*", "", after), "utf-8")


if __name__ == "__main__":
    main()
