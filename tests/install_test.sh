#!/usr/bin/env bash
# Installs matrix in each way, hides the checkout, and runs a cell of smoke.yaml from each installation.
# Needs root, to hide it, and the package registries. pip installs the last commit, not the working tree.
set -euo pipefail
root=$(cd -P "$(dirname "$0")/.." && pwd)
tools=$root/build/env/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Shows a command's output only if it fails.
quietly() {
  "$@" >log 2>&1 || { cat log && echo "error: failed: $*" && exit 1; } >&2
}

runs_a_cell() {
  local prefix=$1
  # shellcheck disable=SC2016 # the inner shell expands these
  unshare --mount sh -c 'mount -t tmpfs none "$0" && exec "$@"' "$root" \
    "$prefix/bin/matrix" run smoke --only link=dynamic --quiet --out "$prefix/out" | grep '^smoke: 1 ok'
  test -s "$prefix/out/report.html"
  grep --quiet --recursive Copyright "$prefix/share/matrix/licenses/libarchive"
  echo "$prefix: passed after $SECONDS s"
}

quietly "$tools/cmake" --install "$root/build" --prefix "$work/by cmake"
runs_a_cell "by cmake"

quietly "$root/scripts/release" release
mkdir packed
tar --extract --file release/matrix-*.tar.gz --directory packed --strip-components 1
bytes=$(du --summarize --bytes packed | cut -f1)
[ "$bytes" -lt 40000000 ] || { echo "error: the packed installation takes $bytes bytes" >&2 && exit 1; }
runs_a_cell packed

"$tools/python3" -m venv pip
quietly pip/bin/pip install "git+file://$root"
runs_a_cell pip

"$root/scripts/setup" "$root/packaging/conda/environment.yml" "$root/build/conda-env"
quietly "$root/build/conda-env/bin/rattler-build" build --recipe "$root/packaging/conda" --output-dir channel
echo "{channels: ['$work/channel', conda-forge], dependencies: [matrix-cuda]}" >conda.yml
"$root/scripts/setup" "$work/conda.yml" "$work/conda"
runs_a_cell conda
