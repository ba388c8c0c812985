"""Parameter samplers and renderers, one per suite family."""
