# Open MPI, for the plugin in mpi/ and for mpirun.
channels:
  - conda-forge
dependencies:
  - openmpi=5.0.11
