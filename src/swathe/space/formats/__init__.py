"""The model files of the covering-array generators ACTS and PICT, read as spaces."""
