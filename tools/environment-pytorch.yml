# PyTorch, as a peer of the benchmarks and of ./dev check-fine-tuning.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.10
