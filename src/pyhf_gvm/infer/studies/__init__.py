"""Work that repeats inference on variants of a model: other ε, a split signal, single regions."""
