"""Why a model predicts what it does for a row."""
