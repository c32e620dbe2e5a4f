version: pyhf-gvm-1
description: Gives workspace.json its terms and its linearsys.
covariances:
  - {name: shape, covariance: [[4, 2], [2, 2]], channels: [SR], sample: background, labels: [low, high], epsilon: 0.3}
correlations:
  - {name: btag, parameters: [btag_16, btag_17], correlation: 0.5, epsilon: 0.2}
epsilon:
  "s*": {samples: 2}
  stat: {epsilon: 0.4, independent: true}
