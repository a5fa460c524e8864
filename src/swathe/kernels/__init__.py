"""What compiled kernels share: compiler flags, random streams, single instructions and vector code."""
