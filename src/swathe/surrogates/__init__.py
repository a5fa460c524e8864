"""What the analyses share: runs by setting, what they support, and the surrogate that is fitted to them."""
