"""Asking a jury of language models, through any OpenAI-compatible chat completions API."""
