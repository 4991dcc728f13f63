name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install 1.100 --component clippy,rustfmt && rustup default 1.100
      - run: .ci/run

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.14", "3.14t"]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: PyO3/maturin-action@v1
        with:
          manylinux: auto
          rust-toolchain: "1.100"
          args: --release --locked --out dist --interpreter ${{ matrix.python }}
      - run: python -m pip install "pip>=26.3.1"
      # Some table libraries have no free-threaded wheels; the tests that need them are then skipped.
      - run: python -m pip install dist/*.whl --group ${{ matrix.python == '3.14t' && 'test-core' || 'test' }}
      - run: python -m pytest -q
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}-${{ matrix.python }}
          path: dist
