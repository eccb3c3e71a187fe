"""LightGBM on the settings and on the late measurements that the `measurements` view predicts."""

from lotcast.learners.lightgbm import fit

__all__ = ["fit"]
