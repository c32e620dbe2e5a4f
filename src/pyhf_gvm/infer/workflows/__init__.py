"""Work that outlives a process: signal grids, checkpoints and toy files."""
