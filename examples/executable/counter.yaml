model:
  command: [python, counter.py, settings.ini, --seed, "{seed}", --service, "{service}"]
  templates: {settings.ini: settings.ini.template}
fixed: {customers: 2000}
parameters:
  arrival_rate: {min: 0.1, max: 2}
  service_rate: {min: 0.5, max: 3}
  service: [fixed time, random time]
constraints: ["arrival_rate < 0.9 * service_rate"]
replicates: 2

designs:
  train: {kind: latin, size: 100}
execution: {timeout: 60}

prediction:
  outcomes:
    wait: log(mean_wait)
