# What would each list of GPUs cost? One build is pruned for each, and two rebuilds show how well that estimates.
# Two more builds unroll less, which trades speed for size.
name: blur-pruning
axes:
  cuda: [installed]
  link: [shared-runtime]
  architectures: [75-real;80-real;86-real;90-real;100-real;120]
  compress-mode: [none]
  unroll: [both]
  prune-for: [all, 80;86;90, 90]
  prune-compress: [none, zstd]
include:
  - {cuda: installed, link: shared-runtime, architectures: 80-real;86-real;90-real, compress-mode: none, unroll: both,
     prune-for: all, prune-compress: none}
  - {cuda: installed, link: shared-runtime, architectures: 90-real, compress-mode: none, unroll: both,
     prune-for: all, prune-compress: none}
  - {cuda: installed, link: shared-runtime, architectures: 90-real, compress-mode: none, unroll: inner,
     prune-for: all, prune-compress: zstd}
  - {cuda: installed, link: shared-runtime, architectures: 90-real, compress-mode: none, unroll: none,
     prune-for: all, prune-compress: zstd}
baseline: {architectures: 75-real;80-real;86-real;90-real;100-real;120, unroll: both, prune-for: all, prune-compress: none}
gpus: [H100]
# Linked statically, the CUDA runtime would be 1 MB of each cell.
links:
  shared-runtime: {cudart: dynamic}
project:
  source: .
  artifacts: libblur.so
  nvidia_libraries: external
  benchmark:
    files: blur_bench
    command: ./blur_bench
    startup: ./blur_bench --startup
