"""The default model: a mixture of the other kinds."""
