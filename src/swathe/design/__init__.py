"""Designs: the settings at which a model will be run, chosen from a space."""
