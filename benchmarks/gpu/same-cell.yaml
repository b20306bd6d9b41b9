# One build under two names, so that any verdict of `slower` or `faster` is a false alarm.
# docs/benchmarks.md has the figures.
name: same-cell
axes:
  cuda: [installed]
  cudnn: [installed]
  link: [dynamic, again]
links:
  again: dynamic
baseline: {link: dynamic}
suite: regressions
backend: host
