model: civil_violence
fixed: {lattice_size: 40, citizens: 1000, days: 20}
parameters: {leo_density: [0.01, 0.04]}
designs: {main: {kind: factorial}}
replicates: 2
execution: {ranks: 1}
