"""What gives the distribution of the next symbol: one protocol, and the models that follow it."""
