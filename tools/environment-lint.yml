# The formatters and linters of ./dev lint.
channels:
  - conda-forge
dependencies:
  - buildifier=8.5.1
  - clang-22=22.1.0  # clang-tidy needs its built-in headers.
  - clang-tools=22.1.0
  - mypy=2.3.0
  - python=3.11
  - ruff=0.16.9
  - shellcheck=0.11.0
