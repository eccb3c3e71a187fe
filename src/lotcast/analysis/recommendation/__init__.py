"""Search for better settings among those that the process has really run."""
