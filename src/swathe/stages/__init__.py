"""The workflow's stages: which there are, what each reads and writes, and the calls that join files to analyses."""
