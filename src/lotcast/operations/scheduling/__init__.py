"""Schedules, and the `lotcast up` process that runs them."""
