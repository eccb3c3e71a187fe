"""One compiled scorer for the trees of every library. The `from_*` modules convert them."""

from lotcast.trees.forest import Forest, warm_up

__all__ = ["Forest", "warm_up"]
