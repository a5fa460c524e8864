# The curves look right, but verification finds that the ranks share their random numbers.
model: sir
fixed: {graph: {file: town.edges}, gamma: 0.1, initial: [0, 50, 100, 150], steps: 40}
parameters:
  beta: [0.1]
designs:
  nominal: {kind: factorial}

verification:
  compare:
    candidate:
      command: [mpiexec, -n, 2, python, simulator.py, "{graph}", --beta, "{beta}", --seed, "{seed}", --bug]
      trace: trace.npy
    runs: 12
