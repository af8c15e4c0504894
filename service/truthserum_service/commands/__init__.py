"""`truthserum serve` and `truthserum audit`."""
