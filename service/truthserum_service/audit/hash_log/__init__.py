"""What shows that the store was not tampered with: the log, its check, and signed checkpoints."""
