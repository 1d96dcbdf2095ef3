"""Ways from a model to a Posterior. An engine knows nothing about a problem but its model."""

import lazy_loader

__getattr__, _, _ = lazy_loader.attach(__name__, submodules=["normal_linear"])
