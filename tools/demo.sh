#!/usr/bin/env bash
# Builds build/holdfast, then shows forgetting and its cure on the generated demo: plain SGD first, then DARE.
set -euo pipefail
cd "$(dirname "$0")/.."

tools/setup.sh build
cmake --build build --target holdfast --parallel "$(nproc)"

runs=runs/demo-$(date +%Y%m%d-%H%M%S)
for method in sgd dare; do
  printf '\n$ build/holdfast train --data demo --method %s --out %s/%s\n' "$method" "$runs" "$method"
  build/holdfast train --data demo --method "$method" --out "$runs/$method"
done
printf '\nCompare the last rows: SGD has lost the earlier domains, and DARE has kept most of them.\n'
