"""Heatbugs: bugs on a torus give off heat and seek their ideal temperature."""
