# libFuzzer needs clang, which also compiles for ASan in half of GCC's time. The linters' environment has one, which
# takes the usual libraries and sysroot.
include(${CMAKE_CURRENT_LIST_DIR}/environment-toolchain.cmake)
get_filename_component(clang_prefix "${CMAKE_CURRENT_LIST_DIR}/../build/lint-env" REALPATH)
set(triple x86_64-conda-linux-gnu)
set(CMAKE_CXX_COMPILER "${clang_prefix}/bin/clang-22")
set(CMAKE_CXX_FLAGS_INIT "--driver-mode=g++ --no-default-config -w --target=${triple} \
--gcc-toolchain=${MATRIX_ENV} --sysroot=${MATRIX_ENV}/${triple}/sysroot -isystem ${MATRIX_ENV}/include")
