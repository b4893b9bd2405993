# PyTorch, as the peer of ./dev check-fine-tuning. Nothing else needs it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu=2.10
