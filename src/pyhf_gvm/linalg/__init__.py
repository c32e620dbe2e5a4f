"""Linear algebra, which knows nothing of likelihoods."""
