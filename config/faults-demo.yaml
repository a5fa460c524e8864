# An epidemic split over two ranks: a very small trial of the fault detector, and a comparison with a faulty version.
model: {builtin: sir, parts: 2}
fixed: {nodes: 200, steps: 30, initial: 4}
parameters:
  graph: [small_world]
designs:
  topologies: {kind: factorial}
execution: {ranks: 1}

verification:
  compare:
    candidate: {builtin: sir, parts: 2, fault: {lost_edges: 0.25}}
  detector:
    faults: {lost_edges: [0.5, 1], scaled_rate: [0.5]}
    hardest: 3
    withheld: 0
    runs: 10
    search_runs: 5
    jobs: 1
    frames: 5
    orders: [original, PCA]
    candidates: 2
