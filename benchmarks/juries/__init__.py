"""Outside voters: language models and people."""
