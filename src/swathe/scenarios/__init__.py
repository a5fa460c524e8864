"""Which level of a policy is best, by how much, and where that changes."""
