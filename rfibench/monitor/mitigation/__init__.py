"""Taking interference out of samples, so that a receiver of GPS L1 C/A gets its satellites back."""
