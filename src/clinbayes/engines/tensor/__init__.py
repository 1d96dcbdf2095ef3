"""Every use of PyTensor's internals. Retest this folder on any upgrade of PyTensor, PyMC or nutpie."""
