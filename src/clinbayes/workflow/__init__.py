"""From a model to a checked report."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["comparison", "decisions", "diagnostics", "evidence"])
