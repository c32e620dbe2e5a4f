"""Local minimisers. They see an objective, not a HistFactory model."""
