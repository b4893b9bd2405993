# The compiler and the libFuzzer of ./dev fuzz.
channels:
  - conda-forge
dependencies:
  - clang-22=22.1.0
  - compiler-rt22=22.1.0
  - llvm-tools-22=22.1.0  # For the names in stack traces.
