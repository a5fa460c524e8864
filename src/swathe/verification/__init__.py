"""Whether a parallel simulator is still the same model. Traces in, tables out."""
