# ONNX's checker, ONNX Runtime and safetensors, for ./dev test --interop. Nothing else needs them.
channels:
  - conda-forge
dependencies:
  - python=3.12
  - pytest=9.1.1
  - onnx=1.22.0
  - onnxruntime=1.30.0
  - safetensors=0.8.0
