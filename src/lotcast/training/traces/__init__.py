"""Work out how traces are laid out, joined and cut into steps, and which summaries to keep."""
