"""Distributions over trees."""
