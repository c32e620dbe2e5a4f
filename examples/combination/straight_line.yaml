# A straight line through invented points, one of them far off.
measurements:
  - {name: p1, value: 1.9}
  - {name: p2, value: 3.1}
  - {name: p3, value: 3.9}
  - {name: p4, value: 8.0}
  - {name: p5, value: 6.1}
design:
  intercept: [1, 1, 1, 1, 1]
  slope: [1, 2, 3, 4, 5]
sources:
  - {name: stat, shifts: [0.1, 0.1, 0.1, 0.1, 0.1], statistical: true}
  - {name: syst, shifts: [0.2, 0.2, 0.2, 0.2, 0.2], epsilon: 0.4}
