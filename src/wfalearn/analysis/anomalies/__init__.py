"""Which sequences are odd, where, and how sure one can be.

`judgement` ranks whole cases and `watch` follows live ones. Both ask a `Scorer`: the `detector`
that `audit` makes from a model's history or, for a model without one, its own `surprise`.
"""
