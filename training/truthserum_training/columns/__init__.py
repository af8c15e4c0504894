"""What each column of a training table is, and the networks of those columns that have their own."""
