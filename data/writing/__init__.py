"""What is written: NetCDF a piece at a time, and the products of an ensemble."""
