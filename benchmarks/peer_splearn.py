"""scikit-splearn's side of the comparison. It runs in a process of its own."""

import numpy as np
from harness import peak_megabytes, spice_file, timed
from splearn import Automaton, Spectral
from splearn.datasets.base import load_data_sample

vars(np)["float_"] = np.float64  # scikit-splearn still uses this name of NumPy 1


def fit(problem, length):
    data = load_data_sample(str(spice_file(problem))).data
    model = Spectral(rank=20, lrows=length, lcolumns=length, version="factor", mode_quiet=True)
    before = peak_megabytes()
    return timed(model.fit, data)[1], peak_megabytes(), peak_megabytes() - before


def minimise(path):
    smallest, seconds = timed(Automaton.read(path).minimisation, 1e-8)
    return int(smallest.nbS), seconds
