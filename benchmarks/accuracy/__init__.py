"""How often truthserum is right, beside its peers."""
