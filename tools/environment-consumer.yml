# What the tests in test/package use to build against an installed copy, as an application would.
channels:
  - conda-forge
dependencies:
  - clang-16=16.0.6
  - cmake=3.31
  - eigen=3.4  # Other versions than the library's own, on purpose.
  - libprotobuf=3.21
  - libjpeg-turbo=2.1
  - libpng=1.6
  - ninja=1
  - pkg-config=0.29.2
