# rattler-build build --recipe packaging/conda
package:
  name: matrix-cuda
  version: 0.2.0

source:
  path: ../..

build:
  script:
    - cmake $CMAKE_ARGS -G Ninja -S . -B conda-build -DBUILD_TESTING=OFF -DMATRIX_UNITY=ON -DCMAKE_PREFIX_PATH="$PREFIX"
    - cmake --build conda-build --parallel "$CPU_COUNT"
    - cmake --install conda-build --strip
    - $PREFIX/bin/python3 packaging/licences.py "$PREFIX" "$PREFIX"

requirements:
  build: [gxx_linux-64 14.*, sysroot_linux-64 2.28.*, cmake >=3.25, ninja]
  host:
    - libboost-devel 1.88.*
    - yaml-cpp 0.8.*
    - liblief 0.17.*
    - spdlog
    - fmt
    - cli11 2.5.*
    - nlohmann_json 3.12.*
    - tomlplusplus 3.3.*
    - libarchive
    - bzip2
    - libiconv
    - liblzma-devel
    - libcurl
    - openssl
    - isa-l
    - libdeflate
    - lz4-c
    - zstd
    - zlib
    - libsqlite
    - sqlitecpp
    - re2 2023.03.02.*
    - minizip 4.0.*
    - plotly 6.*
  run:
    - ${{ pin_compatible("liblief", upper_bound="x.x") }}
  ignore_run_exports:
    by_name: [libarchive]

tests:
  - script:
      - matrix init
      - test "$(matrix --version)" = "matrix $PKG_VERSION"

about:
  summary: What a CUDA build choice costs in bytes, kernels and speed
  license: Apache-2.0
  license_file: [LICENSE, NOTICE.md]
