"""Losses, metrics and costs, and how far a score can be trusted."""
