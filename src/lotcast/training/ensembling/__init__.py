"""From finished trials to one calibrated ensemble."""
