"""scikit-splearn's side of the comparison. Runs in its own environment."""

from harness import peak_megabytes, spice_file, timed
from splearn import Automaton, Spectral
from splearn.datasets.base import load_data_sample


def fit(problem, length):
    data = load_data_sample(str(spice_file(problem))).data
    model = Spectral(rank=20, lrows=length, lcolumns=length, version="factor", mode_quiet=True)
    before = peak_megabytes()
    return timed(model.fit, data)[1], peak_megabytes(), peak_megabytes() - before


def minimise(path):
    smallest, seconds = timed(Automaton.read(path).minimisation, 1e-8)
    return int(smallest.nbS), seconds
