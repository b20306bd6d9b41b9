# What only the tests need. scripts/test installs it into build/test-env.
name: matrix-tests
channels:
  - conda-forge
dependencies:
  - python=3.12
  - gxx=14 # these three serve where the machine has none
  - binutils
  - zlib
  - pytest
  - markdown-it-py
  - jsonschema
  - pyyaml
  - playwright=1.58 # drives Debian's Chromium
  - playwright-python=1.58
  - cuda-cuobjdump=12.9 # the second opinion on real libraries; 13 refuses sm_35
  - zsh # these two for completion
  - fish
  - pexpect
  - elfutils # reads core dumps
  - pip
  - pip: [uv>=0.14] # the first that chooses among wheel variants
