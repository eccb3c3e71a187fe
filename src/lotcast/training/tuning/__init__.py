"""The search for good configurations within the budget."""
