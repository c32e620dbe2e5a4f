"""The likelihood, stored by its non-zero entries: yields, densities and constraints, with derivatives."""
