"""What inference returns: frozen, picklable records."""
