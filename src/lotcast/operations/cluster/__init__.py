"""Training and predicting on a Dask cluster. Dask itself is imported only once one is named."""
