# The matrix that the pipelines in this folder run. They expect it at ci/nightly.yaml, and matrix itself as a
# submodule at tools/matrix.
name: nightly
axes:
  cuda: ["11.8"]
  cudnn: [8.4.1, 8.9.7]
  link: [dynamic, minimal-cublas]
links:
  minimal-cublas: {cudnn: dynamic, cublas: minimal}
suite: regressions
gpus: [T4, A100]

gates:
  required: all
  lost_kernels: [T4, A100]
  growth: 1%
  slowdown: 5%
  if_noisy: warn
  wrong_values: true

# Only for `matrix run --executor slurm`, as in the scrontab.
slurm:
  partition: gpu
  time: 30min
  deadline: 6h
  classes:
    t4: {gres: "gpu:t4:1"}
    a100: {gres: "gpu:a100:1"}
