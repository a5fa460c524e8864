"""Networks and their partitions."""
