# The cheapest mix of vaccination and distancing that keeps the cases down, from 100 runs: swathe run study.yaml
model: {python: "model.py:epidemic"}
parameters:
  vaccinated: {min: 0, max: 0.9}
  distancing: {min: 0, max: 0.9}
designs:
  search: {kind: adaptive, runs: 100, goal: {minimise: cost, limits: ["cases < 500"]}}
