"""Portable maths, seeded streams, filters and impairments."""
