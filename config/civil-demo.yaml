# A small town of the civil violence model, with a short run.
model: civil_violence
fixed: {lattice_size: 50, citizens: 1700, days: 200}
parameters:
  citizen_vision: {min: 4, max: 9}
  leo_vision: {min: 3, max: 9}
  leo_density: {min: 0.01, max: 0.04}
  max_jail_term: {min: 20, max: 60, step: 1}
replicates: 2
execution: {ranks: 1}

designs:
  box: {kind: sobol, size: 128}
  nominal: {kind: point, at: {citizen_vision: 6.5, leo_vision: 6, leo_density: 0.025, max_jail_term: 40}, replicates: 60}

sensitivity:
  outputs: [violence_rate, arrests_always]
  baseline: nominal
  boundaries:
    high_violence: violence_rate > 5
