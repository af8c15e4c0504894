"""From a table to a data set: what each column is, and each row's label."""
