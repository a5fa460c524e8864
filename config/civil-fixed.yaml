# Fonoberova, Fonoberov and Mezic (2013), first experiment: 5,040 runs at the nominal values (their figure 4).
model: civil_violence
parameters:
  lattice_size: [240]
replicates: 5040
designs:
  nominal: {kind: factorial}
series:
  keep: [arrests_map, unarrested_map, actives]
