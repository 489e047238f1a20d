#!/usr/bin/env bash
# Uses holdfast from outside its tree, in each way that docs/building.md offers, and runs the C API under TSan.
#
#   tools/package_check.sh [archive] [fetch] [extending]     all three if none is named
#
# `archive` packs $HOLDFAST_BUILD (build/ by default), which must be configured. `fetch` clones the last commit.
set -euo pipefail
cd "$(dirname "$0")/.."
tree=$PWD
build=$(realpath "${HOLDFAST_BUILD:-build}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export HOLDFAST_CACHE=$work/cache CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

fail() {
  echo "package_check: $*" >&2
  exit 1
}

quietly() { "$@" >log 2>&1 || { tail -n 40 log >&2 && fail "this failed: $*"; }; }

needed_by() { readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\([^.]*\).*/\1/p'; }

# The program learns two domains into ./run, and must know both and the second one's new class.
learns() {
  rm -rf run
  quietly "$1" run
  [[ $(grep -cE '^(day|night): accuracy (1\.00|0\.9.)$|shows checks$' log) == 3 ]] || fail "$1 learnt badly: $(cat log)"
  local is_shared=no needed
  needed=$(needed_by "$1")
  [[ $needed != *libholdfast* ]] || is_shared=yes
  [[ $is_shared == "$([[ $1 == *static ]] && echo no || echo yes)" ]] || fail "$1 took the other kind of library"
}

check_examples() {
  learns "$1/learn"
  learns "$1/learn_static"
  head -c 9216 /dev/zero | "$1/classify" run 32 48 >log || fail "classify failed"
  [[ $(wc -l <log) == 2 ]] || fail "classify missed a frame"
}

check_library() {
  local library declared
  library=$(find "$1" -name libholdfast.so)
  declared=$(sed -n 's/^[a-z].* \(holdfast_[a-z_]*\)(.*/\1/p' "$1/include/holdfast/holdfast.h" | sort)
  diff <(echo "$declared") <(nm --dynamic --defined-only --just-symbols "$library" | sort) ||
    fail "the exported symbols are not those of the header"

  local -x PKG_CONFIG_PATH=${library%/*}/pkgconfig LD_LIBRARY_PATH=${library%/*}
  for name in holdfast holdfast-static; do
    # shellcheck disable=SC2046
    quietly cc -std=c99 -pedantic -Wall -Wextra -Werror "$tree/examples/embedding/learn.c" -o "with-$name" \
      $(pkg-config --cflags --libs $name)
    learns "./with-$name"
  done
}

archive() {
  quietly cmake --build "$build" --target holdfast holdfast_shared holdfast_static
  quietly cpack --config "$build/CPackConfig.cmake" -B packed
  mkdir unpacked
  tar -xf packed/*.tar.gz -C unpacked --strip-components 1
  quietly unpacked/bin/holdfast train --data demo --out demo --width 8 --epochs 3

  quietly cmake -S unpacked/share/doc/holdfast/examples/embedding -B found -DCMAKE_PREFIX_PATH="$work/unpacked"
  quietly cmake --build found
  check_examples found
  check_library "$work/unpacked"
  quietly unpacked/bin/holdfast predict run "$tree/tests/golden/tiny/d0/test/c0/0.png"
  echo "archive: the program, find_package and pkg-config work, static and shared"
}

# With no build type, as a first try would have it.
fetch() {
  cp -r "$tree/examples/embedding" project
  quietly cmake -S project -B fetched -DHOLDFAST_GIT="file://$tree" -DHOLDFAST_TAG="$(git -C "$tree" rev-parse HEAD)" \
    -DHOLDFAST_MINIMAL=ON -DHOLDFAST_INSTALL=ON -DHOLDFAST_WERROR=ON
  quietly cmake --build fetched
  check_examples fetched
  quietly cmake --install fetched --strip --prefix "$work/minimal"
  check_library "$work/minimal"

  local library bytes others
  library=$(find minimal -name libholdfast.so)
  bytes=$(stat --dereference --format %s "$library")
  ((bytes < 5000000)) || fail "the minimal library has $bytes bytes"
  others=$(needed_by "$library" && needed_by with-holdfast-static)
  others=$(grep -vxE 'lib(c|m|gcc_s|stdc\+\+|gomp)|ld-linux.*' <<<"$others") || true
  [[ -z $others ]] || fail "the minimal library needs $others"
  echo "fetch: the minimal library works, and has $bytes bytes"
}

# examples/extending as a project of its own, with neither CUDA nor oneDNN. TSan needs a build without those too, so
# this one serves both. libgomp is not instrumented, so the C API's tests give each call one thread.
extending() {
  quietly cmake -S "$tree/examples/extending" -B extended -DHOLDFAST_CUDA=OFF -DHOLDFAST_ONEDNN=OFF -DHOLDFAST_TESTS=ON \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_FLAGS=-fsanitize=thread -DCMAKE_CXX_FLAGS_RELEASE="-Og -g1"
  quietly cmake --build extended --target all test_capi
  local start=(setarch --addr-no-randomize) # GCC 12's TSan cannot start where addresses are very random
  OMP_THREAD_LIMIT=1 quietly "${start[@]}" extended/huber_loss
  grep -q 'centre 2.250' log || fail "huber_loss printed: $(cat log)"
  quietly "${start[@]}" extended/holdfast/test_capi
  echo "extending: the examples build and work in a project of their own, and the C API has no races"
}

(($#)) || set -- archive fetch extending
for stage; do
  case $stage in
    archive) archive ;;
    fetch) fetch ;;
    extending) extending ;;
    *) fail "the stages are archive, fetch and extending" ;;
  esac
done
