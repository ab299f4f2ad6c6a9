"""Other tools' files of automata."""
