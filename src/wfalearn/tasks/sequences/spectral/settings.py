"""The tuned numbers of the spectral learner."""

from typing import NamedTuple


class SpectralSettings(NamedTuple):
    """All were set by hand. The benchmark suite `spectral` measures them on the SPiCe problems.

    Attributes:
        lengths: Of the bases that are compared.
        most_strings: A basis of all strings is tried only up to this many, which stay affordable.
        light_damping: Rows and columns are divided by √(count + this) (Cohen et al. 2013).
        heavy_damping: Also tried, on the two longest bases.
        ranks: Those that are compared.
        screening_rank: Every basis is tried up to this rank, and only the best one beyond it.
        still_rising: That is done if the best rank so far is this share of `screening_rank`.
        held_tokens: The most that ranks are compared on.
        fallback_share: The weight of the fallback while ranks are compared.
        most_tolerance: A lower rank is kept if it is within a standard error, and this many nats.
        fallback_order: Of the n-gram that is mixed in.
        share_tokens: The training tokens that weigh the fallback, where nothing is held out.
        floor, doubt: Those of the `Filter`.
        quick_length, quick_size: The basis of `quick_filter`, which starts other learners.
        extra_ranks: On a stream, the subspace has half the rank and the first of these to spare,
            and at most the second.
        stream_fallback_share: On a stream, the weight of the fallback while ranks are compared.
    """

    lengths: tuple[int, ...] = (2, 4, 8)
    most_strings: int = 200_000
    light_damping: float = 5.0
    heavy_damping: float = 50.0
    ranks: tuple[int, ...] = (
        1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 26, 34, 44, 58, 76, 100, 150, 225, 340, 512,
    )  # fmt: skip
    screening_rank: int = 100
    still_rising: float = 0.7
    held_tokens: int = 25_000
    fallback_share: float = 0.1
    most_tolerance: float = 0.01
    fallback_order: int = 3
    share_tokens: int = 4_000
    floor: float = 1e-3
    doubt: float = 0.03
    quick_length: int = 4
    quick_size: int = 5000
    extra_ranks: tuple[int, int] = (10, 40)
    stream_fallback_share: float = 0.01


TUNED = SpectralSettings()
