# llama.cpp, as the peer of bench/generation.py, and what fetches and converts the model for it.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - llama.cpp=9222=cpu*
  - gguf=0.17.1
  - huggingface_hub=1.32.0
