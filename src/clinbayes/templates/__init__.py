"""Short scripts to copy and edit, each with its example data. The case studies import their models from here."""
