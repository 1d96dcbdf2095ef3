"""Trial designs: their rules, their conduct and their operating characteristics."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["crm", "monitoring"])
