# The fault detector of Wozniak, Liang, Phan and Giabbanelli (2022) at full size, for one of its three models.
model: {builtin: sir, parts: 4}
fixed: {nodes: 500, degree: 10, steps: 50, beta: 0.05, gamma: 0.1, initial: 5}
parameters:
  graph: [small_world, scale_free, random]
designs:
  topologies: {kind: factorial}

verification:
  detector:
    faults:
      lost_edges: [0.05, 0.25]
      stale_halo: [0.25, 1]
      well_mixed: [0.1]
      scaled_rate: [0.05, 0.1]
      shared_stream: [1]
    hardest: 25
    withheld: 10
    runs: 20
    candidates: all
