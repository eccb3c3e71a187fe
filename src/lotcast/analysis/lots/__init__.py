"""Rates per production lot, with intervals."""
