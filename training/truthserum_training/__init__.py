"""Offline: fit a panel, its rules and its verdict, and export them as a bundle."""
