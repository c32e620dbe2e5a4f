"""Tests of a hypothesis: CLs, limits, significances and the goodness of fit."""
