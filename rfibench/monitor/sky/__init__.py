"""The GPS L1 C/A satellites in a recording, which show what no spectrum can: lost C/N0, and spoofers."""
