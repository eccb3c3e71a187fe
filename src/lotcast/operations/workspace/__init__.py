"""The one folder that holds Lotcast's state, and the work that goes on in it."""
