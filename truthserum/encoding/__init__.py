"""From rows to the arrays that the graphs take: the schema, each column's reader, and the encoder."""
