# The Schelling model that Mesa ships, unmodified. Needs swathe's `mesa` extra.
model:
  mesa: mesa.examples.basic.schelling.model:Schelling
  steps: 20
  reporters: [pct_happy]
fixed: {width: 15, height: 15}
parameters:
  density: {min: 0.3, max: 0.9}
  minority_pc: {min: 0.1, max: 0.5}
  homophily: {min: 0.1, max: 0.9}
replicates: 2

designs:
  train: {kind: sobol, size: 128}

prediction:
  outcomes:
    settles: {value: pct_happy, above: 99}
