# For the invented search in ../pipeline. The errors on errors are in analysis.sh, to compare with none.
cross_sections:
  unit: fb
  points:
    - {m_parent: 300, value: 390, uncertainty: 27}
    - {m_parent: 450, value: 73, uncertainty: 6}
    - {m_parent: 600, value: 20, uncertainty: 2}

experiment: Example
status: Invented data
energy: 13
luminosity: 140
labels:
  mu: $\mu$
  m_parent: $m_\mathrm{parent}$
  m_invisible: $m_\mathrm{invisible}$
units:
  m_parent: GeV
  m_invisible: GeV
axes:
  SR: {label: '$E_\mathrm{T}^\mathrm{miss}$', unit: GeV, edges: [200, 300, 400, 600]}
