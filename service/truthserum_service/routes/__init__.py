"""HTTP routes, each thin over the service."""
