"""The networks of image and text columns. Only this package imports PyTorch, from the `networks` extra."""
