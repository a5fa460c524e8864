"""Adaptive designs: the runs so far in, the next runs and the answer out."""
