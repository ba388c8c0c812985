"""Scores from predictions. Nothing here imports torch."""
