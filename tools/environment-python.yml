# TensorBoard, and the Python that runs the Python tests and the benchmarks.
channels:
  - conda-forge
dependencies:
  - python=3.11
  - numpy=2
  - pytest=9.1.1
  - setuptools=79  # TensorBoard imports pkg_resources, which later versions drop.
  - tensorboard=2.20.0
  - tensorboard-data-server=0.7.0
