"""Rewriting a sequence as another of any length."""
