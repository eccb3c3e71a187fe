"""Running Lotcast: MLflow tracking, Prefect servers, schedules, serving and clusters."""
