# Fonoberova, Fonoberov and Mezic (2013), third experiment: wide ranges (their figure 11).
model: civil_violence
parameters:
  lattice_size: {min: 210, max: 350, step: 1}
  citizen_vision: {min: 5, max: 20}
  relative_leo_vision: {min: 5, max: 20}
  leo_speed: {min: 2, max: 8, step: 1}
  max_jail_term: {min: 50, max: 300, step: 1}
  leo_density: {min: 0.005, max: 0.02}
  always_active_ratio: {min: 0.01, max: 0.04}
  never_active_ratio: {min: 0.3, max: 0.6}
derived:
  leo_vision: (relative_leo_vision + 2 * citizen_vision) / 3

designs:
  wide: {kind: sobol, size: 10000}

sensitivity:
  boundaries:
    high_violence: violence_rate > 2
