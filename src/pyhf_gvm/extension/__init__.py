"""Our subclasses of pyhf's types. No other layer imports pyhf, which is slow to load."""
