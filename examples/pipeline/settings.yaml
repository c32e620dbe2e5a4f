# The theory uncertainty is a comparison of a few generators; the jet scale is better known.
epsilon:
  bkg_theory: 0.4
  JET_*: 0.1
