"""Trial designs: their rules, their conduct and their operating characteristics."""
