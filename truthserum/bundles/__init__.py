"""What training stores and serving loads."""
