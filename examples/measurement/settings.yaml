# Nobody has measured the rare background, so its 20% is a guess. The jet scale is far better known.
epsilon:
  rare_cross_section: 0.3
  JET_*: 0.1
bounds:
  mu: [-10, 10]
groups:
  detector: [JET_*, btag, lumi]
  theory: [top_modelling, rare_cross_section]
  MC statistics: staterror_*

experiment: Example
status: Invented data
energy: 13
luminosity: 140
labels:
  mu: $\mu$
  mu_SR_electron: $\mu_e$
  mu_SR_muon: $\mu_\mu$
  top: $t\bar{t}$
  SR_electron: electron channel
  SR_muon: muon channel
axes:
  SR_electron: {label: classifier output, edges: [0, 0.25, 0.5, 0.75, 1]}
  SR_muon: {label: classifier output, edges: [0, 0.25, 0.5, 0.75, 1]}
