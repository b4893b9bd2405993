# Ollama, as a peer of bench/generation.py. Its libggml clashes with that of environment-llama.yml.
channels:
  - conda-forge
dependencies:
  - ollama=0.24.0=cpu*
