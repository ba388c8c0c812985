"""The `gnss` family: the sky, the jammers, and the receiver that they pass through."""
