"""The Hankel pipeline: basis, counts, factorisation, operators."""
