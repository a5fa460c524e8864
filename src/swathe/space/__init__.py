"""Parameters and the constraints between them."""
