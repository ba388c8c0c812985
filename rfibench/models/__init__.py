"""The models, their front ends and their registry."""
