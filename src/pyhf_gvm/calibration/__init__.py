"""From a statistic to a p-value: asymptotic formulae, Bartlett factors and toys."""
