"""Fit the chosen members again, for the score and for the shipped model."""
