# A small version of the Heatbugs study: coarser levels and shorter runs.
model: heatbugs
fixed: {bug_count: 200, ticks: 200, window: 100}
parameters:
  min_ideal_temp: {min: 0, max: 200, step: 10}
  max_ideal_temp: {min: 0, max: 200, step: 10}
  min_output_heat: {min: 0, max: 100, step: 5}
  max_output_heat: {min: 0, max: 100, step: 5}
  evaporation_rate: {min: 0.01, max: 0.96, step: 0.05}
  diffusion_rate: {min: 0, max: 1, step: 0.1}
  random_move_chance: {min: 0, max: 100, step: 5}
constraints:
  - min_ideal_temp < max_ideal_temp
  - min_output_heat < max_output_heat
replicates: 4
seed: 1

designs:
  train: {kind: covering, strength: 2}
  test: {kind: covering, strength: 3, exclude: train, sample: 400}
execution: {chunks: 1}

prediction:
  outcomes:
    A_calm: {value: std_final, below: 0.15, share: 0.5}
    C4: {value: avg_final, quantiles: 4}
