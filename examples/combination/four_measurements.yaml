# Four invented measurements that agree. Each has a systematic error of its own, known to 20%.
name: Four measurements
measurements:
  - {name: A, value: 10.8}
  - {name: B, value: 9.1}
  - {name: C, value: 10.3}
  - {name: D, value: 9.7}
sources:
  - {name: stat, shifts: [1, 1, 1, 1], statistical: true}
  - {name: syst, shifts: [1, 1, 1, 1], epsilon: 0.2}
