#!/usr/bin/env bash
# clang-format and clang-tidy on all C++, ruff on all Python, mypy on Python outside the tests, shellcheck on the
# scripts. Warnings are errors. clang-tidy reads the kernels through the CPU launcher's build.
set -euo pipefail
cd "$(dirname "$0")/.."

HOLDFAST_MORE_PACKAGES="clang-format libboost-context-dev python3-venv shellcheck" \
  tools/setup.sh build-lint -DHOLDFAST_CUDA=ON_CPU -DHOLDFAST_UNITY=OFF >/dev/null
[[ -d .venv ]] || python3 -m venv .venv
.venv/bin/pip install --quiet -r tools/lint-requirements.txt

tracked() { git ls-files --cached --others --exclude-standard -- "$@"; }

echo "clang-format" && tracked '*.h' '*.c' '*.cpp' '*.cu' '*.cuh' | xargs clang-format --dry-run --Werror
echo "shellcheck" && tracked '*.sh' .ci/run | xargs shellcheck
echo "ruff" && .venv/bin/ruff check --quiet && .venv/bin/ruff format --quiet --check
echo "mypy" && tracked '*.py' ':!tests/' | xargs .venv/bin/mypy --no-error-summary

# To Clang a .cu file is CUDA unless told otherwise. A file that this build leaves out borrows its neighbours' flags.
# This clang-tidy skips the system's headers, and so takes a third of the time of Debian's. Its omp.h is GCC's.
echo "clang-tidy" && tracked '*.cpp' '*.cu' | xargs -P "$(nproc)" -n 1 \
  .venv/bin/clang-tidy -p build-lint --quiet --extra-arg-before=-xc++ --extra-arg=-w \
  --extra-arg="-idirafter$(g++ -print-file-name=include)"
