"""What a model's predictions go with: drivers, response curves and contributions."""
