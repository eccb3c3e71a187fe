"""Measure which rows err together, so that the folds can keep them on one side."""
