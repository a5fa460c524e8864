"""What serves Snakemake: a project's files, its configuration, and the rules made from the stages."""
