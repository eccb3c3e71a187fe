"""Whether a version may become the champion. Needs neither Prefect nor MLflow."""
