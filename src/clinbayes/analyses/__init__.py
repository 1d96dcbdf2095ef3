"""One module per question: the record, its PyMC model, and the report. None imports another."""
