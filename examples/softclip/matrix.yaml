# A wheel for each version of PyTorch. `matrix init` wrote the rest.
axes:
  torch: [2.10.0, 2.16.0]
  architectures: [8.0 9.0+PTX]
# Each PyTorch is built with one CUDA.
include:
  - {torch: 2.10.0, cuda: 12.8}
  - {torch: 2.16.0, cuda: 13.2}
ship_each: [torch]
project:
  source: "."
  requirements: [torch==$torch, numpy]
  artifacts: dist/*.whl
  nvidia_libraries: external
