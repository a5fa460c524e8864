# Fonoberova, Fonoberov and Mezic (2013), second experiment: the "10%" box (their figures 5 to 10).
model: civil_violence
parameters:
  lattice_size: {min: 216, max: 264, step: 1}
  citizen_vision: {min: 12, max: 16}
  leo_vision: {min: 12, max: 16}
  leo_speed: {min: 2, max: 6, step: 1}
  max_jail_term: {min: 108, max: 132, step: 1}
  leo_density: {min: 0.009, max: 0.011}
  always_active_ratio: {min: 0.0225, max: 0.0275}
  never_active_ratio: {min: 0.45, max: 0.55}

designs:
  box: {kind: sobol, size: 5040}
  nominal:
    kind: point
    at: {lattice_size: 240, citizen_vision: 14, leo_vision: 14, leo_speed: 4, max_jail_term: 120, leo_density: 0.01,
      always_active_ratio: 0.025, never_active_ratio: 0.5}
    replicates: 5040
series:
  keep: [arrests_map, unarrested_map]

sensitivity:
  baseline: nominal
  boundaries:
    high_violence: violence_rate > 2
