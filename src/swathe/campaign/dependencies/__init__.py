"""What a model was seen to use as it ran, beyond its sources: data files, programs and libraries."""
