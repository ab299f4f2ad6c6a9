"""What an automaton is and what it computes. Knows no learner."""

import lazy_loader

# WFA's methods call modules that import WFA, so those load on first use, from __init__.pyi.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
