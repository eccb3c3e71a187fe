"""The fits themselves, and the workers that run them."""
