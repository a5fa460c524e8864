"""What the analyses share for learning from a table of runs."""
