"""Prefect tasks: the wrapper that makes a stage one, and the stages that talk to MLflow."""
