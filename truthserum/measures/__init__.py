"""How right some decisions are, measured alike in training and on the audit store."""
