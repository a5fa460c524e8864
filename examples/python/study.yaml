model: {python: "model.py:run"}
fixed: {population: 10000, days: 200}
parameters:
  transmission: {min: 0.05, max: 1, log: true}
  recovery: {min: 0.05, max: 0.5}
  response: [none, masks, closure]
  response_day: {min: 0, max: 60, step: 1}
constraints:
  - transmission > 0.5 * recovery
replicates: 4
seed: 1

designs:
  train: {kind: sobol, size: 400}
  test: {kind: random, size: 200}

series:
  reduce:
    still_infected: {series: infected, statistic: mean, window: 14}

prediction:
  outcomes:
    major_outbreak: {value: attack_rate, above: 0.2, share: 0.5}
    attack: {value: attack_rate}

sensitivity:
  outputs: [attack_rate]
