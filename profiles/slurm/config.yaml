# How Snakemake talks to Slurm. What differs between clusters is in site.yaml.
executor: slurm
configfile: profiles/slurm/site.yaml
jobs: 100
retries: 2
latency-wait: 60
rerun-incomplete: true
show-failed-logs: true
# With sacct, a cancelled job or a cluster without accounting hangs the workflow.
slurm-status-command: squeue
slurm-init-seconds-before-status-checks: 5
seconds-between-status-checks: 5
