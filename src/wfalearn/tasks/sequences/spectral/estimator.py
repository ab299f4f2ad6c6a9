"""The spectral estimator."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real

import numpy as np

from wfalearn.data.corpus import Sequences
from wfalearn.data.encoding import Encoding
from wfalearn.data.sample import Sample
from wfalearn.hankel.basis import STATISTICS
from wfalearn.runtime.errors import check_choice, check_count, count_or_auto, require
from wfalearn.runtime.limits import memory_limit
from wfalearn.runtime.units import in_bits
from wfalearn.tasks.sequences.baselines import baseline_bits
from wfalearn.tasks.sequences.estimator import AutomatonEstimator
from wfalearn.tasks.sequences.held_out import held_out, validated_on
from wfalearn.tasks.sequences.kinds import FittedSpectral
from wfalearn.tasks.sequences.spectral import learner
from wfalearn.tasks.sequences.spectral.learner import BASES, SpectralFit, SpectralOptions
from wfalearn.tasks.sequences.spectral.streaming import fit_spectral_shards
from wfalearn.training.shards import Shards


@dataclass(repr=False, eq=False)
class SpectralModel(AutomatonEstimator):
    """A weighted automaton learned from the singular value decomposition of a Hankel block.

    `automaton_` has signed weights. Probabilities clip them, and mix in a trigram where the
    automaton is unsure.

    Args:
        n_states: The rank. It is capped at the rank of the block.
        hankel: What the block counts: whole `"string"`s, `"prefix"`es, `"substring"`s, or windows
            of a `"trajectory"`.
        basis: `"all"` the strings seen, the most `"frequent"`, a maximum `"matching"` among those,
            or `(prefixes, suffixes)`. `"auto"` is `"frequent"` with the scaling tuned too.
        basis_length: The longest string in the basis, or `(rows, columns)`.
        scale: Whether to even out the variance of rows and columns before factorising.
        basis_size: The most rows, and columns, in a frequent or matching basis.
        max_memory: Gigabytes above which a basis is refused before it is built. By default
            the limit of every job: 8, or the variable `WFALEARN_MAX_MEMORY`.

    The other arguments are those of `SequenceModel`.

    Attributes:
        basis_shape_, basis_length_: The size of the block, and its longest row and column.
        singular_values_: Those of the block, up to `n_states_`.
        noise_level_: The singular value that chance alone gives, from two halves of the data.
            None where the settings left nothing to choose.
        fallback_share_: The trigram's mean weight in the probabilities.
        search_: A record of each basis and rank tried, with its held-out loss in bits.

    Examples:
        >>> model = wl.SpectralModel(n_states=3).fit(["ab", "ab", "ab", "ac"] * 50)
        >>> round(model.automaton_("ab"), 2)
        0.75
    """

    model_class = FittedSpectral

    n_states: int | str = "auto"
    hankel: str = "substring"
    basis: str | tuple[Sequences, Sequences] = "auto"
    basis_length: int | tuple[int, int] | str = "auto"
    scale: bool = True
    _: KW_ONLY
    basis_size: int = 10_000
    max_memory: float | None = None

    def _learn(
        self, sample: Sample, encoding: Encoding, rng: np.random.Generator
    ) -> FittedSpectral:
        return self._model(learner.fit_spectral(sample, self._settings(encoding), rng), encoding)

    def _learn_shards(
        self, shards: Shards, encoding: Encoding, rng: np.random.Generator
    ) -> FittedSpectral:
        fit, probabilities = fit_spectral_shards(shards, self._settings(encoding), rng)
        return validated_on(self._model(fit, encoding), shards, probabilities)

    def _settings(self, encoding: Encoding) -> SpectralOptions:
        check_choice("hankel", self.hankel, STATISTICS)
        require(
            self.ends or self.hankel != "string",
            'hankel="string" counts whole sequences, so it needs ends=True.',
        )
        gigabytes = memory_limit() / 1e9 if self.max_memory is None else self.max_memory
        require(
            isinstance(gigabytes, Real) and gigabytes > 0,
            f"max_memory must be a positive number of gigabytes; got {gigabytes!r}.",
        )
        return SpectralOptions(
            rank=count_or_auto("n_states", self.n_states),
            statistic=self.hankel,
            basis=self._basis(encoding),
            lengths=self._lengths(),
            size=check_count("basis_size", self.basis_size),
            scale=bool(self.scale),
            memory_limit=gigabytes * 1e9,
        )

    def _model(self, fit: SpectralFit, encoding: Encoding) -> FittedSpectral:
        readout = fit.estimate.recovered.readout
        weighs_prefixes = self.hankel == "trajectory" or not self.ends
        return FittedSpectral(
            encoding=encoding,
            predictor=fit.predictor,
            baseline_losses=baseline_bits(fit.validation),
            n_states_asked=count_or_auto("n_states", self.n_states),
            basis_shape=fit.estimate.shape,
            basis_length=fit.plan.lengths,
            singular_values=fit.estimate.singular_values,
            noise_level=fit.estimate.noise_level,
            fallback_share=fit.fallback_share,
            final_weights=readout.sum(axis=0) if weighs_prefixes else readout[-1],
            search=[
                {
                    "basis_length": trial.plan.lengths,
                    "basis_shape": trial.shape,
                    "damping": trial.plan.damping,
                    "n_states": trial.rank,
                    "loss": in_bits(trial.loss),
                }
                for trial in fit.trials
            ],
            **held_out(fit.predictor, fit.validation),
        )

    def _basis(self, encoding: Encoding) -> str | learner.GivenBasis:
        if isinstance(self.basis, str):
            check_choice("basis", self.basis, BASES)
            return self.basis
        require(
            isinstance(self.basis, tuple | list) and len(self.basis) == 2,
            f"basis must be one of {', '.join(BASES)}, or a pair (prefixes, suffixes).",
        )
        rows, columns = (encoding.prefixes(strings) for strings in self.basis)
        return rows.split(rows.tokens.tolist()), columns.split(columns.tokens.tolist())

    def _lengths(self) -> tuple[int, int] | None:
        if isinstance(self.basis_length, tuple | list) and len(self.basis_length) == 2:
            rows, columns = (check_count("basis_length", n, 0) for n in self.basis_length)
            return rows, columns
        length = count_or_auto("basis_length", self.basis_length, 0)
        return None if length is None else (length, length)
