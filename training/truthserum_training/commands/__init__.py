"""The commands that need the training libraries."""
