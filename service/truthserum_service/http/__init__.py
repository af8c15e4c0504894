"""What every route shares: limits, request bodies, callers and replies."""
