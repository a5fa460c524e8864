studies:
  - config/heatbugs-demo.yaml
  - config/civil-demo.yaml
  - config/faults-demo.yaml
results: results
