# The data are from "Influenza in a boarding school", British Medical Journal 1978; 1: 587, as read off its figure for
# the R package outbreaks. Step 1 is 22 January. The model and the prior are those of Grinsztajn, Semenova, Margossian
# and Riou (2021), "Bayesian workflow for disease transmission modeling in Stan", Statistics in Medicine 40.
model: {python: "model.py:run"}
fixed: {boys: 763, days: 14}
parameters:
  beta: {normal: {mean: 2, sd: 1}, min: 0, label: Transmission rate, unit: 1/day}
  gamma: {normal: {mean: 0.4, sd: 0.5}, min: 0, label: Recovery rate, unit: 1/day}
  dispersion: {exponential: {mean: 0.2}}
outputs: {in_bed: {label: Boys in bed}}

calibration:
  observed: in_bed.csv
  runs: 1000
