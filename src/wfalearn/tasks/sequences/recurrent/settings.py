"""The tuned numbers of the recurrent automaton."""

from typing import NamedTuple

from wfalearn.training.recurrence import RecurrentShape
from wfalearn.training.schedule import Schedule

SIZES = (32, 2), (48, 2), (64, 3), (96, 3), (128, 3), (128, 4), (192, 4), (256, 4)
SHAPES = tuple(RecurrentShape(width, width, n_layers, n_taps=3) for width, n_layers in SIZES)


class RecurrentSettings(NamedTuple):
    """Tuned on held-out parts of SPiCe problems 8, 11 and 13 and of Moby-Dick, or set by hand.

    Attributes:
        schedule: How the network is trained.
        matrix_rate: Muon's rate for the layers' matrices, as a multiple of the schedule's.
        shapes: From which the largest is taken that the data and the work allow.
        work_share: The work that it takes, as a multiple of what the effort gives other members.
        n_passes: The passes over the data that the work must pay for.
        pass_tokens: The most tokens that such a pass counts.
        weights_per_token: The most weights in the layers, for each token of the data.
        shard_tokens: About how many tokens of a minibatch one thread takes.
        few_weights: A network with fewer takes twice as many, and needs work for only one pass.
        fewest_shared_steps: A minibatch is made large enough for two threads if this many remain.
        decay_passes: With fewer passes than these, the weight decay is less in proportion.
        free_passes: The passes that need no dropout.
        dropout_per_doubling: What each doubling of the passes beyond those adds to it.
        rare_dropout: What is added where each symbol's vector has few tokens to learn from.
        most_alone: In a large alphabet, the commonest outcomes, which share no class.
        class_scale: The others are in √(their number) / this classes.
        fewest_tied: The outcomes from which a symbol is read by the vector that predicts it.
        first_spread, first_gain: The vectors' standard deviation at first, and the output's scale.
        longest_whole, piece_length: A longer sequence is trained on in pieces of about this length.
        fewest_tokens: The sample that the mixture needs before it tries a network.
    """

    schedule: Schedule = Schedule(
        0.02,
        epochs=(6, 16),
        batch_size=(256, 4096),
        fewest_steps=100,
        usual_steps=1000,
        warmup_steps=20,
        decay=0.4,
    )
    matrix_rate: float = 3.0
    shapes: tuple[RecurrentShape, ...] = SHAPES
    work_share: float = 1.1
    n_passes: float = 4.0
    pass_tokens: int = 800_000
    weights_per_token: float = 2.0
    shard_tokens: int = 512
    few_weights: int = 50_000
    fewest_shared_steps: int = 300
    decay_passes: float = 8.0
    free_passes: float = 3.0
    dropout_per_doubling: float = 0.025
    rare_dropout: float = 0.06
    most_alone: int = 500
    class_scale: float = 10.0
    fewest_tied: int = 150
    first_spread: float = 0.1
    first_gain: float = 0.3
    longest_whole: int = 400
    piece_length: int = 128
    fewest_tokens: int = 3000


SETTINGS = RecurrentSettings()
