"""Everything between a table and a fitted model. The Prefect tasks call into this."""
