"""A Report, the blocks that it is made of, and its renderers."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["blocks", "render"])
