#!/usr/bin/env bash
# Checks `matrix minimize` on a real cuBLAS: its time, what its answer costs against whole archives, and that
# the answer needs each of its members and works from CMake. Takes 16 links. The figures are in docs/benchmarks.md.
#
#   benchmarks/minimal_link.sh FOLDER    the folder with libcublas{,Lt}_static.a and libcublas{,Lt}.so*
set -euo pipefail

lib=$(realpath "${1:?name the folder that holds cuBLAS}")
matrix=$(realpath "$(dirname "$0")/../build/bin/matrix")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

blas=$lib/libcublas_static.a
lt=$lib/libcublasLt_static.a
minimize=("$matrix" minimize --archive "$blas" --archive "$lt")

link() {
  g++ -shared -Wl,-u,cublasCreate_v2,-u,cublasGemmEx "$@" "$lib/libculibos.a" "$lib/libcudart_static.a" -o app.so
}

measure() {
  local name=$1 lost
  shift
  link "$@"
  lost=$("${minimize[@]}" --binary app.so --json | sed -n 's/^  "lost": \([0-9]*\),$/\1/p')
  printf '%-56s %10d bytes %5d lost\n' "$name" "$(stat -c %s app.so)" "$lost"
}

measure static "$blas" "$lt"
cp app.so static.so
hyperfine --warmup 1 --runs 3 --command-name 'finding the members' "$(printf '%q ' "${minimize[@]}") --binary app.so"
"${minimize[@]}" --binary app.so --out minimal >/dev/null
measure minimal @minimal/minimal.rsp "$blas" "$lt"
measure 'cuBLASLt whole' "$blas" -Wl,--whole-archive "$lt" -Wl,--no-whole-archive
cp app.so reference.so
measure 'both whole' -Wl,--whole-archive "$blas" "$lt" -Wl,--no-whole-archive

echo 'int cublasCreate_v2(), cublasGemmEx(); int app() { return cublasCreate_v2() + cublasGemmEx(); }' >minimal/app.c
cat >minimal/CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.18)
project(app C)
include(minimal.cmake)
add_library(app SHARED app.c)
matrix_link_minimal(app)
target_link_libraries(app PRIVATE "$lib/libculibos.a" "$lib/libcudart_static.a" stdc++)
END
cmake -S minimal -B cmake >/dev/null
cmake --build cmake >/dev/null
for candidate in static.so cmake/libapp.so; do
  "$matrix" diff reference.so $candidate >diff.txt && status=0 || status=$?
  echo "matrix diff, cuBLASLt whole against $candidate: status $status; $(head -1 diff.txt)"
done

for member in minimal/objects/*; do
  grep -vF "$member" minimal/minimal.rsp >fewer.rsp
  measure "without ${member##*/}" @fewer.rsp "$blas" "$lt"
done
