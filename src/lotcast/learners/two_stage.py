"""LightGBM on the features and on what the `measurements` transformer predicts from them."""

from lotcast.learners.lightgbm import fit

__all__ = ["fit"]
