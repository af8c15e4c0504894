"""Measuring models on recorded decisions."""
