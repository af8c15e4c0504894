"""The audit pages, rendered on the server."""
