# Copy to .gitlab-ci.yml, and add a pipeline schedule. A bundle of cuDNN and cuBLAS is larger than the 1 GB that
# GitLab.com allows an artifact. So each GPU runner builds the cells itself, and only matrix and the results travel.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
stages: [pack, bench, judge]
default:
  # The results merge only if every runner has the same compiler, so pin this by its digest.
  image: buildpack-deps:bookworm

pack:
  stage: pack
  variables: {GIT_SUBMODULE_STRATEGY: normal}
  script:
    - tools/matrix/scripts/pack packed
    # The image has no conda client, and cuDNN comes from conda-forge.
    - cp tools/matrix/build/env/bin/micromamba packed/bin/
  artifacts:
    paths: [packed]
    expire_in: 2 days

bench:
  stage: bench
  parallel:
    matrix:
      - GPU: [t4, a100] # your runners' tags
  tags: [$GPU]
  variables:
    # A Docker runner keeps /cache between jobs, so that only the first night downloads and links.
    MATRIX_CACHE: /cache/matrix
  retry:
    max: 2
    when: runner_system_failure
  script:
    - packed/bin/matrix gc --max-size 20GB
    - PATH=$PATH:$PWD/packed/bin packed/bin/matrix run ci/nightly.yaml --backend host --out "timed/$GPU"
  artifacts:
    when: always
    paths: [timed/*/results.json]

judge:
  stage: judge
  when: always
  variables: {GIT_STRATEGY: empty}
  # Two jobs at once would each extend their own copy of the history.
  resource_group: matrix-history
  cache:
    key: matrix-history
    paths: [history.sqlite]
    when: always
  script:
    - packed/bin/matrix report timed/* --out tonight/results.json
    - packed/bin/matrix history history.sqlite --add tonight
    - packed/bin/matrix report tonight --history history.sqlite --out tonight/report.html
    - packed/bin/matrix compare history.sqlite tonight --out tonight
  artifacts:
    when: always
    paths: [tonight, history.sqlite]
    reports:
      junit: tonight/gates.xml
