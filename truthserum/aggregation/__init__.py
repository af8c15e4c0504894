"""Votes with stated beliefs, decided with no model and no training (MTS section 3.3)."""
