# Everything about your cluster is set here. A study's `execution` overrides ranks, memory_mb and minutes.

# Starts the MPI ranks; `-n RANKS` is appended. This one suits the MPI that comes with swathe.
launcher: srun --mpi=pmi2
# Loaded at the start of every job, such as [gcc, openmpi/5.0].
modules: []
# Set in every job. Without this entry, the MPI that comes with swathe can fail to start across nodes.
# For the site's own MPI, replace it with {MPI4PY_LIBMPI: /path/to/libmpi.so}, and set its launcher above.
environment: {MPIR_CVAR_CH4_NETMOD: ofi}

slurm:
  account: # Empty: your default.
  partition: # Empty: the cluster's default.

  # A chunk of simulations. Retries get more memory and time.
  ranks: 4
  nodes: 2 # Empty: as few as Slurm can fit the ranks on.
  memory_mb: 1000 # For each rank.
  minutes: 240
  max_minutes: 1440

  # Every other job.
  analysis_cores: 2
  analysis_memory_mb: 4000
