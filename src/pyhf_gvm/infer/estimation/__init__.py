"""What the parameters are: fits, intervals, scans and rankings."""
