"""Splits, scores, gates, grades and clusters."""
