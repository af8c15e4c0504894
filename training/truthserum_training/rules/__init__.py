"""One fitter for each file of `truthserum.rules`, and the nesting that measures them."""
