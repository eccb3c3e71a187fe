"""Join sensor traces to results, and summarise each as a row of numbers. No target is seen."""
