"""How work runs: errors, compilation, threads and progress."""
