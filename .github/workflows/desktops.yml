# The tests and the check on the back ends that .ci/run can only compile for: Metal and Direct3D 12.
name: Desktops

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-latest, backend: metal }
          - { os: windows-latest, backend: dx12 }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    env:
      QSLICE_REQUIRE_GPU: "1"
      WGPU_BACKEND: ${{ matrix.backend }}
    steps:
      # Tests compare frozen samples byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: cargo test --locked --no-fail-fast
      - if: ${{ !cancelled() }}
        run: cargo run --locked --release --example check >>"$GITHUB_STEP_SUMMARY"
