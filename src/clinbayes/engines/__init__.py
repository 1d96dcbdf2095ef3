"""Ways from a model to a Posterior. An engine knows nothing about a problem but its model."""
