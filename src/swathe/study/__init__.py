"""The study file: reading it, validating it, and what follows from it alone."""
