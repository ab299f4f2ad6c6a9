"""The rational recurrence as a model of sequences."""
