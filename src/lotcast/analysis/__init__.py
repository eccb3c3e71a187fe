"""What is worked out from a fitted model: lot rates, reasons, settings, drift and the report."""
