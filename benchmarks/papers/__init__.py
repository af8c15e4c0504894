"""The two papers' experiments, and variants of their rules."""
