"""Naming and measuring a scene's emitters. The network proposes kinds, and a measurement must confirm each."""
