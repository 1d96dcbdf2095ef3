"""The plain values that every layer uses: distributions, posteriors, checks, settings and errors."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["text"])
