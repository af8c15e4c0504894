"""Learning in which order to ask a jury's voters, and when to stop."""
