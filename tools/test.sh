#!/usr/bin/env bash
# Builds and runs the tests. Those that need a GPU say "Skipped" without one.
#
#   tools/test.sh [CMAKE OPTION...]             the ordinary build, in build/
#   tools/test.sh launcher [CMAKE OPTION...]    the CUDA back end on the CPU launcher, under ASan and UBSan
#   tools/test.sh interop                       against PyTorch, onnxruntime, TensorBoard, Chromium and Slurm; needs root
set -euo pipefail
cd "$(dirname "$0")/.."

left_out=()
if [[ ${1:-} == interop ]]; then
  HOLDFAST_MORE_PACKAGES="chromium munge python3-venv slurm-client slurmctld slurmd" tools/setup.sh build
  cmake --build build --parallel "$(nproc)" --target holdfast holdfast_shared
  python3 -m venv build/venv
  build/venv/bin/pip install --quiet --no-compile -r tests/requirements.txt
  export HOLDFAST=$PWD/build/holdfast HOLDFAST_BUILD=$PWD/build HOLDFAST_CACHE=$PWD/build/test-cache
  printf '%s\n' tests/interop/*_test.py | xargs -P "$(nproc)" -n 1 build/venv/bin/python
  exit
elif [[ ${1:-} == launcher ]]; then
  shift
  folder=build-launcher
  # Long runs, which under the sanitizers take minutes to reach no kernel that the others miss.
  left_out=(--exclude-regex 'methods.cpu-|example.method|report.analyze|sweep.running')
  HOLDFAST_MORE_PACKAGES="libboost-context-dev ${HOLDFAST_MORE_PACKAGES:-}" \
    tools/setup.sh $folder -DHOLDFAST_CUDA=ON_CPU -DHOLDFAST_SANITIZE=ON "$@"
else
  folder=build
  tools/setup.sh $folder "$@"
fi
cmake --build $folder --parallel "$(nproc)"
ctest --test-dir $folder --parallel "$(nproc)" --output-on-failure --no-tests=error "${left_out[@]}"
