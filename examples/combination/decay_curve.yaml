# Invented. The point at 2.5 is an outlier.
name: Decay rate
x_label: time [ps]
parameters: {a: 10, tau: 3}
prediction: a * exp(-x / tau)
derived: {half-life: tau * ln(2)}
measurements:
  - {name: t1, x: 0.5, value: 8.3}
  - {name: t2, x: 1.0, value: 7.6}
  - {name: t3, x: 2.5, value: 6.9}
  - {name: t4, x: 4.0, value: 3.1}
  - {name: t5, x: 5.0, value: 2.1}
  - {name: t6, x: 7.0, value: 1.3}
sources:
  - {name: stat, shifts: [0.4, 0.3, 0.2, 0.2, 0.1, 0.1]}
  - {name: background, shifts: [0.3, 0.3, 0.3, 0.2, 0.2, 0.1], epsilon: 0.4}
  - {name: efficiency, shifts: [2%, 2%, 2%, 2%, 2%, 2%], correlation: 1}
