"""Learning what a model will do at settings never run. Tables in, tables out."""
