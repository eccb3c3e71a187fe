"""The Prefect and MLflow servers that run on a workspace."""
