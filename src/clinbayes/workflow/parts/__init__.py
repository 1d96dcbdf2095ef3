"""The parts of a report, each written once as a function of a `Fit`."""
