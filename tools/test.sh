#!/usr/bin/env bash
# Builds and runs the tests. Those that need a GPU say "Skipped" without one.
#
#   tools/test.sh [CMAKE OPTION...]             the ordinary build, in build/
#   tools/test.sh launcher [CMAKE OPTION...]    the CUDA back end on the CPU launcher, under ASan and UBSan
set -euo pipefail
cd "$(dirname "$0")/.."

if [[ ${1:-} == launcher ]]; then
  shift
  folder=build-launcher
  HOLDFAST_MORE_PACKAGES="libboost-context-dev ${HOLDFAST_MORE_PACKAGES:-}" \
    tools/setup.sh $folder -DHOLDFAST_CUDA=ON_CPU -DHOLDFAST_SANITIZE=ON "$@"
else
  folder=build
  tools/setup.sh $folder "$@"
fi
cmake --build $folder --parallel "$(nproc)"
ctest --test-dir $folder --parallel "$(nproc)" --output-on-failure --no-tests=error
