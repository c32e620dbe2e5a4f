# The same, with the last measurement far from the rest.
name: Four measurements, one an outlier
measurements:
  - {name: A, value: 10.8}
  - {name: B, value: 9.1}
  - {name: C, value: 10.3}
  - {name: D, value: 20.0}
sources:
  - {name: stat, shifts: [1, 1, 1, 1], statistical: true}
  - {name: syst, shifts: [1, 1, 1, 1], epsilon: 0.2}
