"""Events from a stream that is still being written.

Blocks pass through `lines`, `parsing`, `timing`, `ordering`, `cutting`, `closing` and `choosing`;
`feed` joins them.
"""

from wfalearn.formats.live.feed import Feed, follow

__all__ = ["Feed", "follow"]
