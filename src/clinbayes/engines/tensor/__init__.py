"""Every use of PyTensor's internals. Retest this folder on any upgrade of PyTensor, PyMC or nutpie."""

from clinbayes.core.machine import ensure_writable_cache

ensure_writable_cache()
