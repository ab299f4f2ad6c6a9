"""The tuned numbers of the transducer."""

from typing import NamedTuple

from wfalearn.training.schedule import Schedule


class TransducerSettings(NamedTuple):
    """Set by hand, with the pronunciation and spelling benchmarks in view.

    The rescorers' numbers and `score_weights` were tuned on 1,500 words held out from the training
    file of each of the four pronunciation sets.

    Attributes:
        em_iterations: The iterations that learn the edits.
        em_cells: The most cells of alignment grids that one of them fills.
        copy_odds: At their start, the weight of a copy beside any other edit's 1.
        edit_prior: The pseudo-count of each edit, times the root of the number of edits.
        copying_share: Unknown symbols are copied if over this share of the known ones were.
        schedule: How a rewriter is trained.
        n_embedded: The size of an embedding.
        n_hidden: The fewest and the most units in a layer. Between them, it is about √tokens.
        dropout: The chance that a unit is left out of a step.
        masking: The chance that an input is hidden, which teaches what to do with an unknown one.
        rescorer_schedule: How a rescorer is trained.
        matrix_rate: Muon's rate for its layers' matrices, as a multiple of the schedule's.
        first_spread: The standard deviation of its embeddings at first.
        rescorer_width: Its least and greatest width. Between them, it is about √tokens / 2.
        rescorer_layers: The layers of its encoder, and of its decoder.
        rescorer_taps: The steps that each layer's convolution spans.
        rescorer_dropout, rescorer_masking: As `dropout` and `masking` are for a rewriter.
        ngram_order: The order of the n-gram model that rescores the beams.
        ngram_weight: The weight of its log-probability, in a model that has no rescorers.
        score_weights: Else those of the rescorers' mean, the rewriters' mean and the n-gram's.
        beam_width: The fewest paths that a beam keeps. It has two for each output wanted.
        beam_margins: How many nats behind the best a path may be: for one output, and for more.
        n_candidates: The words of a lexicon that are rescored. Each further output adds two.
        lexicon_margin: How many nats behind the nearest they may be; twice that for several.
        channel_cells: The channel's input symbols times its lexicon's. It samples pairs to fit.
        channel_iterations: The iterations of L-BFGS on the channel's weights.
        channel_penalty: The weight of half their squared norm.
        unseen_probability: That of an edit with an unknown symbol.
        least_probability: That of any edit.
        most_copy_cost: In nats, for a transducer that copies.
    """

    em_iterations: int = 12
    em_cells: float = 5e6
    copy_odds: float = 5.0
    edit_prior: float = 0.1
    copying_share: float = 0.8
    schedule: Schedule = Schedule(0.005, epochs=(40, 40), batch_size=(128, 128), fewest_steps=300)
    n_embedded: int = 12
    n_hidden: tuple[int, int] = (32, 128)
    dropout: float = 0.12
    masking: float = 0.02
    rescorer_schedule: Schedule = Schedule(
        0.015,
        epochs=(20, 20),
        batch_size=(256, 1024),
        fewest_steps=150,
        usual_steps=700,
        warmup_steps=20,
        decay=0.4,
    )
    matrix_rate: float = 3.0
    first_spread: float = 0.3
    rescorer_width: tuple[int, int] = (32, 64)
    rescorer_layers: int = 2
    rescorer_taps: int = 3
    rescorer_dropout: float = 0.05
    rescorer_masking: float = 0.005
    ngram_order: int = 7
    ngram_weight: float = 0.5
    score_weights: tuple[float, float, float] = (0.6, 0.2, 0.3)
    beam_width: int = 4
    beam_margins: tuple[float, float] = (7.0, 21.0)
    n_candidates: int = 8
    lexicon_margin: float = 6.0
    channel_cells: float = 2e10
    channel_iterations: int = 40
    channel_penalty: float = 1.0
    unseen_probability: float = 1e-4
    least_probability: float = 1e-6
    most_copy_cost: float = 1.0


SETTINGS = TransducerSettings()


class Effort(NamedTuple):
    """The flops of training for each of the two rewriters and each rescorer, and their number."""

    rewriter_work: float
    rescorer_work: float
    n_rescorers: int


EFFORTS = {
    "quick": Effort(8e10, 1.5e11, 2),
    "normal": Effort(3.5e11, 9e11, 2),
    "thorough": Effort(1.3e12, 2e12, 6),
}
