"""Running a bundle on rows, on tables and on a cluster."""
