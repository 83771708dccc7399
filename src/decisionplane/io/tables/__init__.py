"""Readers of delimited text, workbooks and Parquet, with one detection of layout and column roles for all of them."""
