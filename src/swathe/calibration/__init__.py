"""Which values of the parameters fit the data."""
