# What builds the recipe. tests/install_test.sh installs it into build/conda-env.
name: matrix-conda
channels:
  - conda-forge
dependencies:
  - rattler-build
