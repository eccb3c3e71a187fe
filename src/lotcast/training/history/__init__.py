"""Learning from earlier rows: each sensor's delay, the running forecast, and when they would help."""
