"""What a model stores about lots: how the errors of one lot go together."""
