"""Spreading on a network, whole or split over ranks. Each model is a rule; the rest is shared."""
