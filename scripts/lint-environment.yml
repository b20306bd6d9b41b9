# What scripts/lint runs. It installs this into build/lint-env.
name: matrix-lint
channels:
  - conda-forge
dependencies:
  - clang-22 # to precompile headers for clang-tidy
  - clang-tools=22
  - clang-format=22
  - shellcheck
  - ruff
  - mypy
  - biome
  - actionlint
  - libtorch=*=cpu_generic* # its headers, for clang-tidy on examples/softclip
