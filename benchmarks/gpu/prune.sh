#!/usr/bin/env bash
# Prunes the installed PyTorch's own libraries for this GPU and proves them: prune.sh GPU FOLDER [PART…]
# The parts are lazy, eager, workload and sizes. They run one after another, and need the GPU to themselves:
# beside processes that were only starting CUDA, the same work took several per cent longer in some runs.
# The figures are in docs/benchmarks.md.
set -uo pipefail
matrix=${MATRIX:-matrix}
work=(python3 "$(dirname "$(realpath "$0")")/prune_work.py")
libraries=$(python3 -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/torch/lib
gpu=$1
mkdir -p "$2" && cd "$2" || exit
shift 2
(($# > 0)) || set -- lazy eager workload sizes

status=0
for part in "$@"; do
  prove=("$matrix" prune "$libraries" --gpu "$gpu" --out "$part" --processes "${PROCESSES:-4}")
  case $part in
    lazy | eager) CUDA_MODULE_LOADING=${part^^} "${prove[@]}" -- "${work[@]}" resnet transformer || status=1 ;;
    workload)
      "${prove[@]}" --workload --only-loaded-cubins -- "${work[@]}" resnet transformer || status=1
      # Other work must be caught.
      "$matrix" prune "$libraries" --verify workload --processes 3 -- "${work[@]}" sort && status=1
      ;;
    sizes)
      for file in "$libraries"/libtorch_cuda.so ./*/libtorch_cuda.so; do
        echo "$file: $(stat -c %s "$file") bytes, $(gzip -6 <"$file" | wc -c) compressed"
      done
      ;;
    *) echo "no such part: $part" >&2 && exit 2 ;;
  esac
done
exit $status
