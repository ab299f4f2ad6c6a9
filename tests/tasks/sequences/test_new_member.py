"""A new member of the mixture is one file and one line. The first half of this is such a file."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pytest

import wfalearn as wl
from wfalearn.data.stream import Stream
from wfalearn.predictors.protocol import Predictor, TokenScores, read
from wfalearn.runtime.tags import stored
from wfalearn.tasks.sequences import streams
from wfalearn.tasks.sequences.held_out import held_out, validated_on
from wfalearn.tasks.sequences.member import Candidate, Member
from wfalearn.tasks.sequences.mixture import learner
from wfalearn.tasks.sequences.model import FittedSequences
from wfalearn.training.validation import validation


@stored("TestCache")
@dataclass(frozen=True, eq=False)
class Cache(Predictor):
    """A Pólya urn: what a sequence has used is likelier again. Its state is two unlike arrays."""

    prior: np.ndarray

    @property
    def n_outcomes(self):
        return len(self.prior)

    def start(self, n):
        return np.zeros((n, self.n_outcomes)), np.zeros(n, np.int64)

    def advance(self, state, batch):
        counts, lengths = state
        reading = TokenScores.blank(len(batch.tokens))
        for position in range(batch.lengths.max(initial=0)):
            rows = np.flatnonzero(batch.lengths > position)
            places = batch.offsets[rows] + position
            tokens = batch.tokens[places]
            reading.probabilities[places] = self.distribution(state)[rows, tokens]
            counts[rows, tokens] += 1
            lengths[rows] += 1
        return reading

    def distribution(self, state):
        counts, lengths = state
        return (counts + self.prior) / (lengths[:, None] + self.prior.sum())


@stored("FittedTestCache")
@dataclass(frozen=True, eq=False, kw_only=True)
class FittedCache(FittedSequences):
    def describe(self):
        return "Cache of the sequence so far"


class CacheFit(NamedTuple):
    predictor: Cache
    validation: object


class CacheTrainer:
    is_spent = True

    def __init__(self, split, effort, rng):
        self.split = split

    def train(self, work):
        split = self.split
        reading = read(Cache(3 * split.train.frequencies), split.held.batch)
        fit = CacheFit(Cache(3 * split.whole.frequencies), validation(split, reading.probabilities))
        return [Candidate(reading, lambda rng: fit)]


def cache_model(fit, encoding):
    return FittedCache(encoding=encoding, predictor=fit.predictor, **held_out(*fit))


def recount(model, shards, n_passes):
    reading = read(model.predictor, shards.held.batch)
    return validated_on(model, shards, reading.probabilities), reading


CACHE = Member(applies=lambda split: True, start=CacheTrainer, model=cache_model, recount=recount)


def bursts(n, seed):
    """Each sequence draws on four symbols of its own, out of forty."""
    rng = np.random.default_rng(seed)
    return [rng.choice(rng.choice(40, 4), rng.geometric(0.07)).tolist() for _ in range(n)]


TRAIN, TEST = bursts(180, 0), sorted(bursts(30, 1), key=len, reverse=True)


@pytest.fixture(scope="module")
def with_cache(little_effort):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learner, "MEMBERS", [learner.DENSE, CACHE])  # the copier would do its job
        yield


@pytest.fixture(scope="module")
def model(with_cache):
    return wl.SequenceModel("quick").fit(TRAIN)


def test_the_member_is_chosen_and_described(model):
    heaviest = model.members_[model.weights_.argmax()]
    assert isinstance(heaviest.model_, FittedCache)
    assert "Cache of the sequence so far" in model.summary()
    assert model.score(TEST) > wl.NGramModel().fit(TRAIN).score(TEST) + 0.2


def test_the_mixture_holds_both_arrays_and_lies_between_its_members(model):
    mixture, prefixes = model.model_.predictor, [x[:6] for x in TEST]
    members = np.array([member.predict_proba(prefixes) for member in model.members_])
    mixed = model.predict_proba(prefixes)
    assert len(mixture.start(1)) == len(mixture.members) + 2
    assert mixed.sum(axis=1) == pytest.approx(1)
    assert (members.min(axis=0) * 0.999 <= mixed).all()
    assert (mixed <= members.max(axis=0) * 1.001).all()


def test_every_way_of_reading_agrees(model):
    bits = model.surprise(TEST)
    cursor = model.start()
    for symbol in TEST[0][:5]:
        cursor.step(symbol)
    assert cursor.predict_proba() == pytest.approx(model.predict_proba([TEST[0][:5]])[0])
    for each in (cursor.copy(), cursor):
        assert [each.step(x) for x in (*TEST[0][5:], wl.END)] == pytest.approx(bits[0][5:])
    measured = wl.evaluate(model, TEST)["bits_per_symbol"]
    assert measured == pytest.approx(np.concatenate(bits).mean())


def test_the_mixture_is_saved_and_loaded(model, tmp_path):
    wl.save(model, tmp_path / "cache.wfa")
    loaded = wl.load(tmp_path / "cache.wfa")
    assert loaded.summary() == model.summary()
    assert (loaded.score_samples(TEST) == model.score_samples(TEST)).all()


def test_samples_show_what_the_member_knows(model):
    drawn = model.sample(200, prefix=[7] * 6, max_length=7)
    expected = model.predict_proba([[7] * 6])[0, model.symbols_.index(7)]
    assert expected > 0.4
    assert np.mean([x == [7] * 7 for x in drawn]) == pytest.approx(expected, abs=0.12)


def test_the_mixture_learns_from_a_stream(with_cache, monkeypatch):
    monkeypatch.setattr(streams, "MOST_GATHERED", 1000)
    model = wl.SequenceModel("quick").fit(Stream.of(wl.Corpus(bursts(360, 2))))
    assert isinstance(model.model_.members[model.weights_.argmax()], FittedCache)
    streamed = model.score_samples(Stream.of(wl.Corpus(TEST)))
    assert streamed == pytest.approx(model.score_samples(TEST))
