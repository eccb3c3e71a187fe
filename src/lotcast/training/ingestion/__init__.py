"""From a recipe and a table to roles, folds and a matrix."""
