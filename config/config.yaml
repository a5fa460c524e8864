studies:
  - config/heatbugs-demo.yaml
results: results
