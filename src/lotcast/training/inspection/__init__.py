"""Find the drivers of a trained model, and check its held-out predictions."""
