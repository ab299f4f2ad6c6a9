"""Symbols and sequences. Symbols become int32 codes here."""
