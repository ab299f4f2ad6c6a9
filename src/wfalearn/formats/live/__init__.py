"""Events from a stream that is still being written.

Blocks pass through `lines`, `parsing`, `timing`, `ordering` and `closing`; `feed` joins them.
"""

from wfalearn.formats.live.feed import Feed, follow

__all__ = ["Feed", "follow"]
