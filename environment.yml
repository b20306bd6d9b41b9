# What builds matrix. scripts/setup installs it into build/env.
name: matrix
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=14
  - sysroot_linux-64=2.28 # the oldest glibc that a packed matrix runs on
  - cmake>=3.25
  - ninja
  - mold
  - ccache
  - patchelf
  - pkg-config
  - micromamba # names the conda channel on a machine with no conda client
  - uv # installs the Python packages that a matrix requires
  - libboost-devel=1.88
  - yaml-cpp=0.8
  - liblief=0.17
  - spdlog
  - cli11=2.5
  - nlohmann_json=3.12
  - tomlplusplus=3.3
  - libarchive
  - bzip2
  - liblzma-devel
  - libcurl<8.21 # later builds, and later SQLite builds, pull in 33 MB of ICU data
  - openssl
  - libdeflate
  - isa-l # inflates a stream, such as an image's layer, three times as fast as zlib
  - lz4-c
  - zstd
  - zlib
  - libsqlite<3.51.1
  - sqlitecpp
  - re2=2023.03.02 # later builds load 36 libraries of Abseil, which doubles the time to start
  - minizip=4.0 # minizip-ng
  - plotly=6 # for the chart library that the report inlines
  - gtest
  - gmock
