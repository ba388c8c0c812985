"""Portable maths, seeded streams, filters and impairments."""

# The `rfibench` command sets this, so that `jit` starts Numba without the parts that no kernel of ours uses. It stays
# off in a user's own program, which may need them.
quick_start = False
