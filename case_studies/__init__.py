"""Published analyses, each a short PyMC script that checks itself. Run one with ``python -m``."""
