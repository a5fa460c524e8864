"""The calls behind `swathe.cover` and the other top-level names: what users have in, results out."""
