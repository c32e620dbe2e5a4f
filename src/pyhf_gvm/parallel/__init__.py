"""Running independent tasks in this process, on local processes or on a cluster."""
