# Copy this to .github/workflows/. Set the repository variable IRSCAN_GIT_URL to where you clone irscan from, and use
# the image and the cmake flags that you build with. No GPU is needed.
# Each run checks the whole build, and the cache pays for what has not changed. To show a pull request only the findings
# that it brings, check out with `fetch-depth: 0` and add `--changed-since origin/main`.
name: irscan
on:
  pull_request:
  push:
    branches: [main] # Fills the cache that pull requests start from.
permissions:
  contents: read
jobs:
  irscan:
    runs-on: ubuntu-latest
    container: rocm/dev-ubuntu-24.04
    env:
      IRSCAN_GIT_URL: ${{ vars.IRSCAN_GIT_URL }}
      IRSCAN_CACHE_DIR: /opt/irscan-cache
    steps:
      - run: apt-get update && apt-get install -y cmake git make python3-venv
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: /opt/irscan-cache
          key: irscan-${{ github.sha }}
          restore-keys: irscan-
      - run: python3 -m venv /opt/irscan && /opt/irscan/bin/pip install "git+$IRSCAN_GIT_URL"
      - run: cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON -DCMAKE_HIP_ARCHITECTURES=gfx942
      - run: /opt/irscan/bin/irscan check -p build --format github
