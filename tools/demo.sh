#!/usr/bin/env bash
# Builds build/holdfast, then shows forgetting and its cure on the generated demo: plain SGD first, then DARE.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/setup.sh build
cmake --build build --target holdfast --parallel "$(nproc)"

runs=runs/demo-$(date +%Y%m%d-%H%M%S)
show() {
  printf '\n$ %s\n' "$*"
  "$@"
}
for method in sgd dare; do
  show build/holdfast train --data demo --method "$method" --analyze --out "$runs/$method"
done
show build/holdfast report "$runs/sgd" "$runs/dare" --out "$runs/report.html"
printf '\nSGD has lost the earlier domains, and DARE has kept most of them. To see how, open\n%s\n' \
  "$PWD/$runs/report.html"
