"""Recipes, training, weights and cost measurement."""
