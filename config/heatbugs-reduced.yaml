# The study of Olsen, Raunak and Kuhn (2023) with shorter runs and sampled tests, for a laptop.
model: heatbugs
fixed: {bug_count: 200, ticks: 2000, window: 500}
parameters:
  min_ideal_temp: {min: 0, max: 200, step: 1}
  max_ideal_temp: {min: 0, max: 200, step: 1}
  min_output_heat: {min: 0, max: 100, step: 1}
  max_output_heat: {min: 0, max: 100, step: 1}
  evaporation_rate: {min: 0.01, max: 1, step: 0.01}
  diffusion_rate: {min: 0, max: 1, step: 0.1}
  random_move_chance: {min: 0, max: 100, step: 1}
constraints:
  - min_ideal_temp < max_ideal_temp
  - min_output_heat < max_output_heat
replicates: 4
seed: 1

designs:
  train: {kind: covering, strength: 2}
  test: {kind: covering, strength: 3, exclude: train, sample: 20000}
  uniform: {kind: random, size: 10000, exclude: train}

prediction:
  outcomes:
    A: {value: std_final, below: [0.1, 0.15, 0.2, 0.5, 0.75, 1], share: [0.5, 1]}
    B: {value: "ratio(std_final, avg_final)", below: [0.001, 0.002, 0.005, 0.0075, 0.01], share: [0.5, 0.75, 1]}
    C4: {value: avg_final, quantiles: 4}
    C6: {value: avg_final, quantiles: [0.1, 0.3, 0.5, 0.7, 0.9]}
    C10: {value: avg_final, quantiles: 10}
