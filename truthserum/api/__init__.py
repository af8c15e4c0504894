"""The HTTP API's requests and replies, and its client."""
