"""The one path from a data set to a bundle."""
