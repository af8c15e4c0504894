"""Deciding items from their votes, with no bundle: by stated beliefs, or by learning whom to trust."""
