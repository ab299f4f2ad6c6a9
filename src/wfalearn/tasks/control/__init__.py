"""Controlled systems: what actions bring, and which to take."""
