"""What unlabeled rows add."""
