"""From the predictions for parts to rates per lot, with intervals."""
