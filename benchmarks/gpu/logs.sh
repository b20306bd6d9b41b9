#!/usr/bin/env bash
# Checks capture and compare-logs on a GPU. The figures are in docs/benchmarks.md.
#
#   benchmarks/gpu/logs.sh FOLDER CUDNN resnet [FLAG…]   a replayed training step against PyTorch's profiler
#   benchmarks/gpu/logs.sh FOLDER CUDNN vit              the same for ViT-B/16
#   benchmarks/gpu/logs.sh FOLDER CUDNN conv1d           the two forms of onnxruntime#7212
#
# FOLDER takes the logs and results. CUDNN is the version that PyTorch uses, as `matrix plan local` shows it.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
matrix=${MATRIX:-$here/../../build/bin/matrix}
folder=${1:?name a folder}
cudnn=${2:?name a cuDNN version}

capture() {
  # PyTorch's profiler needs CUPTI to itself.
  "$matrix" capture --no-trace --keep-logs "$folder/$1" --out "$folder/$1.yaml" -- python3 "$here/logged_programs.py" "$@"
}

replay() {
  "$matrix" run local --only link=dynamic --only "cudnn=$cudnn" --suite "$folder/$1.yaml" --out "$folder/run"
}

case ${3:-} in
  resnet | vit)
    capture "$3" "$folder/trace.json" "${@:4}"
    replay "$3"
    python3 "$here/replay_error.py" "$folder/trace.json" "$folder/run/results.json"
    ;;
  conv1d)
    # The legacy API, as PyTorch called it then.
    TORCH_CUDNN_V8_API_DISABLED=1 capture pytorch
    capture onnxruntime
    "$matrix" compare-logs "$folder"/{pytorch,onnxruntime}/cudnn-*.log --out "$folder/factors.yaml"
    replay factors
    ;;
  *) echo "name a check: resnet, vit or conv1d" >&2 && exit 2 ;;
esac
