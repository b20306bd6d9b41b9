name: matrix diff
description: Fails when a CUDA package loses kernels, GPUs or drivers, or grows past its limit.
inputs:
  candidate:
    description: The wheel, folder or binary that is about to ship. A wildcard must match one file.
    required: true
  reference:
    description: What to compare it with, such as pip:NAME for the latest release. With none, it is only inspected.
    default: ""
  config:
    description: The file of limits and accepted findings. By default, pyproject.toml if it has [tool.matrix].
    default: ""
outputs:
  report:
    description: The folder that holds report.md and report.html.
    value: ${{ runner.temp }}/matrix-report
runs:
  using: composite
  steps:
    # hashFiles() sees only the workspace, and a branch's name would not change with the code.
    - id: source
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        hash=$(find CMakeLists.txt environment.yml cmake data packaging scripts src -type f -print0 |
          LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum)
        echo "key=matrix-$RUNNER_OS-$RUNNER_ARCH-${hash%% *}" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/matrix
        key: ${{ steps.source.outputs.key }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/scripts/pack" "$RUNNER_TEMP/matrix"'
    # Saved now, since a job whose check fails saves nothing at its end.
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/matrix
        key: ${{ steps.source.outputs.key }}
    - shell: bash
      env:
        CANDIDATE: ${{ inputs.candidate }}
        REFERENCE: ${{ inputs.reference }}
        CONFIG: ${{ inputs.config }}
      run: |
        mapfile -t candidates < <(compgen -G "$CANDIDATE")
        if [ "${#candidates[@]}" != 1 ]; then
          echo "::error::the candidate matches ${#candidates[@]} files, not one"
          exit 2
        fi
        command=(inspect --check)
        [ -z "$REFERENCE" ] || command=(diff "$REFERENCE")
        [ -z "$CONFIG" ] || command+=(--config "$CONFIG")
        report=$RUNNER_TEMP/matrix-report
        mkdir -p "$report"
        status=0
        "$RUNNER_TEMP/matrix/bin/matrix" "${command[@]}" "${candidates[0]}" \
          --out "$report/report.md" --out "$report/report.html" || status=$?
        [ ! -e "$report/report.md" ] || cat "$report/report.md" >>"$GITHUB_STEP_SUMMARY"
        exit "$status"
