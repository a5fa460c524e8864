studies:
  - config/heatbugs-demo.yaml
  - config/civil-demo.yaml
results: results
