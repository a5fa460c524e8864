"""The `swathe` command: arguments and files in, calls out."""
