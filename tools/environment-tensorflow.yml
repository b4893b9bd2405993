# TensorFlow, for ./dev test --interop and as the peer in bench/models.py. Nothing else needs it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytest=9.1.1
  - tensorflow-cpu=2.19.1
