"""One worker's models, threads and metrics, whatever the transport."""
