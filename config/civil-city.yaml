# Fonoberova, Fonoberov and Mezic (2013), fourth experiment: the size of the city (their figures 12 and 13).
model: civil_violence
fixed: {citizen_vision: 12.5, leo_vision: 12.5, leo_speed: 5, max_jail_term: 175, always_active_ratio: 0.025,
  never_active_ratio: 0.45, days: 1000}
parameters:
  citizen_density: {min: 0.2, max: 0.8}
  population: {min: 1000, max: 400000, log: true}
  leos_per_citizen: {min: 0.015, max: 0.025}
derived:
  citizens: round(population)
  lattice_size: round(sqrt(population / citizen_density))
  leo_density: leos_per_citizen * citizen_density

designs:
  cities: {kind: sobol, size: 10000}

sensitivity:
  boundaries:
    high_violence: violence_rate > 2
    outbursts: outbursts_per_year > 0
    frequent_outbursts: waiting_time < 87.5
