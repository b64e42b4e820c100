"""Run a lesson over a grid of parameters, on Dask."""
