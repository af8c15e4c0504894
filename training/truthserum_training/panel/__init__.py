"""The voters: which there are, how they are fitted, and their votes out of fold."""
