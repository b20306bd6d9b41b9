# Each combination of the axes' values is a cell: built, measured and, where there is a GPU, timed.
axes:
  cuda: [11.8] # `matrix versions` lists them; `installed` means this machine's
  cudnn: [9.10.1]
  link: [dynamic, static-cublas, minimal-cublas]

# A bare mode (dynamic, static, whole-archive, minimal) applies to every library. A profile sets each.
links:
  static-cublas: {cudnn: dynamic, cublas: static}
  minimal-cublas: {cudnn: dynamic, cublas: minimal}
  # small: {cublas: minimal, archs: [A100, H100], drop: [adv]}

# Each cell is compared with the one that differs from it only in these values.
baseline: {link: dynamic}

# The one cell that you ship today. The decision is then stated against it.
# current: {link: dynamic}

# regressions, reported, models, or a file such as `matrix capture` writes.
suite: regressions

# The GPUs that you ship for (default: all).
# gpus: [T4, A100, H100]

# size_budget: 1GB

# exclude:
#   - {cuda: 11.8, link: static-cublas}

# Static cuDNN is in no package registry: pass --accept-nvidia-license, or name your copy.
# sources:
#   cudnn:
#     8.0.5: cudnn-11.1-linux-x64-v8.0.5.39.tgz
