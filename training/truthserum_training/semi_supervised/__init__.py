"""Learning from unlabeled rows too. Nothing here imports PyTorch until a column needs a network."""
