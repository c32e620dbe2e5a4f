"""The global minimum of one problem: its edges, and where else to look."""
