"""How far to trust each voter of a jury, learned from its votes and from any true labels that there are."""
