#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that are missing, saying so first, and configures a build folder.
#
#   tools/setup.sh FOLDER [CMAKE OPTION...]
#
# $HOLDFAST_MORE_PACKAGES adds to the list. The CUDA toolkit and cuDNN are used if they are there, never installed.
set -euo pipefail
cd "$(dirname "$0")/.."
folder=$1
shift

# shellcheck disable=SC2206
packages=(g++ cmake ninja-build python3 ca-certificates curl git pkg-config unzip
  doctest-dev libcli11-dev libdeflate-dev libdnnl-dev
  libexif-dev libfmt-dev libgd-dev libgif-dev libheif-dev libjpeg-dev libjs-vega libmatio-dev libprotozero-dev
  libstb-dev libtiff-dev libtomlplusplus-dev libutf8proc-dev libwebp-dev libxxhash-dev nlohmann-json3-dev zlib1g-dev
  ${HOLDFAST_MORE_PACKAGES:-})

if command -v dpkg-query >/dev/null; then
  missing=()
  for package in "${packages[@]}"; do
    [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] || missing+=("$package")
  done
  if ((${#missing[@]})); then
    echo "holdfast needs these packages, and will now install them with apt-get: ${missing[*]}" >&2
    as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
  fi
else
  echo "This is not Debian or Ubuntu, so nothing is installed. The build needs the equivalents of: ${packages[*]}" >&2
fi

options=()
if [[ ! -e $folder/CMakeCache.txt ]]; then
  options+=(-G Ninja)
  # Compiling for the cards that are here takes a fifth of the time of compiling for all.
  cards=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | grep -Ex '[0-9.]+' | tr -d . | sort -u | paste -sd ';') || true
  [[ -z $cards ]] || options+=("-DCMAKE_CUDA_ARCHITECTURES=$cards")
fi
cmake -S . -B "$folder" --no-warn-unused-cli "${options[@]}" "$@"
