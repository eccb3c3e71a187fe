"""A fitted model and its parts, and the folder that they are saved in."""
