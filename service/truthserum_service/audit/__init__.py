"""The audit store: every decision, on disk before its reply."""
