"""Losses are in nats inside the library, and in bits for people."""

import math


def in_bits(nats: float) -> float:
    return nats / math.log(2)
