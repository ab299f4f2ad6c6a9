"""Damaged inputs give a result or the library's own error. WFALEARN_FUZZ sets the rounds."""

import os
import random
import re

import pytest

import wfalearn as wl
from wfalearn.tasks.parsing.files import read_sentences
from wfalearn.tasks.transduction.files import read_lexicon

ROUNDS = int(os.environ.get("WFALEARN_FUZZ", "10"))
SPARE_PARTS = [
    *"()\t,;:*#\"'-/>\n\r\0 é",
    *("", "\n\n", "0", "-1", "99999999999", "1e999", "nan", "²", "uniform", "9" * 5000),
]
CONLLU = """# text = a b
1-2 ab _ _ _ _ _ _ _ _
1 a a X X _ 0 root _ _
2 b b Y Y _ 1 dep _ _""".replace(" ", "\t")
POMDP = """discount: 0.9 values: reward states: a b actions: 2 observations: x y start: 0.5 0.5
T: * identity T: 1 : a 0.2 0.8 O: * uniform O: 0 : b : x 0.5 R: * : a : * : * 1"""
FST = "0 1 a x 0.5\n1 1 <eps> y 2\n1 2 b <eps> 1\n2 0.1\n"
PAUTOMAC = """I: (state)\n\t(0) 1\nF: (state)\n\t(0) 0.5\nS: (state,symbol)\n\t(0,0) 1
T: (state,symbol,state)\n\t(0,0,0) 1\n"""
LOG = "case,activity,time\n1,a,01/02/2024 10:00\n1,b,13/02/2024 9:30\n2,a,2024-01-01\n"
XES = """<log><trace><string key="concept:name" value="1"/>
<event><string key="concept:name" value="a"/></event></trace></log>"""


def streamed(path):
    return list(wl.stream_sequences(path, part_bytes=8))


READERS = {
    "spice": ("2 3\n2 0 1\n1 2\n", wl.read_sequences),
    "spice in parts": ("3 3\n2 0 1\n1 2\n0\n", streamed),
    "words in parts": ("a b,c\nd,e f\nd,c\n", streamed),
    "fasta in parts": (">a\nac\n>b\ngt\n", streamed),
    "fastq": ("@a\nac\n+\nII\n@b\ng\n+\n@\n", wl.read_sequences),
    "json array": ('[{"case": 1, "event": "a"},\n{"case": 1, "event": "b"}]', wl.read_sequences),
    "steps": ('case\tstep\tevent\n1\t2\t"a"\n1\t1\tb\n', wl.read_sequences),
    "abbadingo": ("2 2\n1 2 0 1\n0 3 1 1 0\n", wl.read_sequences),
    "stamina": ("+ 0 1\n- 1\n", wl.read_sequences),
    "log": (LOG, wl.read_sequences),
    "xes": (XES, wl.read_sequences),
    "labels": ("name,kind\nab,x\ncd,y\n", lambda path: wl.read_sequences(path, labelled=True)),
    "episodes": ("episode,step,action,obs,reward\n1,1,a,x,1\n1,2,b,y,0.5\n", wl.read_episodes),
    "targets": ("0.5 1 0.5 -1 0.5\n", wl.read_targets),
    "conllu": (CONLLU, wl.read_tagged),
    "tags": ("sentence,word,tag\n1,a,X\n1,b,Y\n2,c,X\n", wl.read_tagged),
    "sentences": ("a X\nb Y\n\nc X\n", lambda path: read_sentences(path, {"X"})),
    "pairs": ('input,output\nab,"A B"\nc,C D\n', wl.read_pairs),
    "lexicon": ("ab\t3\ncd\n", lambda path: read_lexicon(path, {})),
    "trees": (
        "( (S (NP-1 (-NONE- *)) (V go)))\n(A (B c))",
        lambda p: [t.cleaned() for t in wl.read_trees(p)],
    ),
    "pomdp": (POMDP, wl.read_pomdp),
    "transducer": (FST, lambda path: wl.read_automaton(path, side="both")),
    "acceptor": ("0 1 1 1 0.5\n1 0 0 0 3\n1\n", wl.read_automaton),
    "pautomac": (PAUTOMAC, wl.read_automaton),
}


def damaged(text, rng):
    parts = re.findall(r"\w+|\W", text)
    for _ in range(rng.randint(1, 3)):
        place = rng.randrange(len(parts) + 1)
        added = rng.choice([[rng.choice(SPARE_PARTS)], rng.sample(parts, min(len(parts), 2)), []])
        parts[place : place + rng.choice([0, 1, 1, 3, 99])] = added
    return "".join(parts)


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    (text, read), rng, path = READERS[name], random.Random(name), tmp_path / "data"
    path.write_text(text, "utf-8")
    assert read(path)
    for _ in range(ROUNDS):
        path.write_bytes(damaged(text, rng).encode())
        try:
            read(path)
        except wl.InputError:
            continue
        except Exception as error:
            pytest.fail(f"{path.read_bytes()!r:.400} gave {error!r:.200}")
