"""The ways to make and to split a graph, for a study to check without loading any of them."""

TOPOLOGIES = ("small_world", "scale_free", "random")
METHODS = ("blocks", "metis")
MAX_PARTS = 4096
