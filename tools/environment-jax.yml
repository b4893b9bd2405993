# JAX, as a peer in bench/training.py. Nothing else needs it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - jax=0.10
  - jaxlib=0.10=cpu*
