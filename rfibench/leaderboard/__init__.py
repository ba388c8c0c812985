"""Entries, their checks, and the ranked board."""
