"""Decisions: as arrays, as replies, as records, as explanations and as columns."""
