"""Learning from earlier rows: each sensor's delay, and the running forecast."""
