# What would each list of GPUs cost? One build is pruned for each, and two rebuilds show how well that estimates.
# Pruning and compression cost no speed. Unrolling less saves more bytes, and does.
name: blur-pruning
axes:
  cuda: [installed]
  architectures: [75-real;80-real;86-real;90-real;100-real;120]
  compress-mode: [none]
  unroll: [both, inner, none]
  prune-for: [all, 80;86;90, 90]
  prune-compress: [none, zstd]
exclude:
  - {unroll: inner, prune-for: all}
  - {unroll: inner, prune-for: 80;86;90}
  - {unroll: none, prune-for: all}
  - {unroll: none, prune-for: 80;86;90}
include:
  - {cuda: installed, architectures: 80-real;86-real;90-real, compress-mode: none, unroll: both,
     prune-for: all, prune-compress: none}
  - {cuda: installed, architectures: 90-real, compress-mode: none, unroll: both, prune-for: all, prune-compress: none}
baseline: {architectures: 75-real;80-real;86-real;90-real;100-real;120, unroll: both, prune-for: all, prune-compress: none}
gpus: [H100]
project:
  source: .
  artifacts: libblur.so
  benchmark:
    files: blur_bench
    command: ./blur_bench
    startup: ./blur_bench --startup
