"""Threads, processes and Dask workers. No other package starts any."""
