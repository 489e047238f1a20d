#!/usr/bin/env bash
# Proves the CUDA back end on a GPU machine that has PyTorch and cuDNN, but no network and none of our other libraries.
#
#   tools/gpu_check.sh pack [PATH...]    here: fills gpu-pack/ with the programs, their libraries and these cases or data
#   tools/gpu_check.sh run STAGE...      there, in a copy of this tree with gpu-pack/ in it
#
# Every item has a time limit, and those of a stage add up to at most 8 minutes. One that fails does not stop the rest.
#
#   verdict     first: whether every op and method is right, and DARE's step beside PyTorch's likely best
#   machine     the card, the driver and the libraries found
#   tests       every kernel, plan and reference run; grouped against separate passes; graphs against op by op
#   sanitizer   compute-sanitizer's memcheck, racecheck and initcheck on our kernels
#   speed       the papers' steps at 32x32, with each switch on and off
#   large       the same at 64x64 and 224x224
#   profile     each stage of DARE, a step op by op, and several runs at once
#   kernels     ceilings, and every kernel checked against float64 and timed
#   losses      the fused losses beside PyTorch's
#   rival       that both sides do the same work, then DARE's step beside PyTorch's reference and fastest rows
#   train       the demo, in bf16 and fp32
#   traces      if check.py and golden/ were packed: its reference runs
#   resume      likewise: killed and resumed against unbroken
#   learn       likewise: domains added later against one go
#   real        if its data sets were packed too: its runs on real images
#
# $CUDAARCHS chooses the cards to pack for (90), and $HOLDFAST_RESULTS where the logs go (gpu-pack/results).
set -uo pipefail
results=${HOLDFAST_RESULTS:+$(realpath --canonicalize-missing "$HOLDFAST_RESULTS")}
cd "$(dirname "$0")/.." || exit
pack=$PWD/gpu-pack
holdfast=$pack/bin/holdfast

make_pack() {
  local programs=(holdfast test_device test_cudnn_plans test_capi_cuda) given=()
  # oneDNN is 40 MB that a GPU does not need. An old-style run path also serves the libraries' own dependencies.
  # shellcheck disable=SC2016
  tools/setup.sh build-pack -DHOLDFAST_CUDA=ON -DHOLDFAST_ONEDNN=OFF "-DCMAKE_CUDA_ARCHITECTURES=${CUDAARCHS:-90}" \
    '-DCMAKE_BUILD_RPATH=$ORIGIN/../lib' -DCMAKE_EXE_LINKER_FLAGS=-Wl,--disable-new-dtags
  cmake --build build-pack --parallel "$(nproc)" --target "${programs[@]}"
  rm -rf "$pack"
  mkdir -p "$pack/bin" "$pack/lib"
  for program in "${programs[@]}"; do strip -o "$pack/bin/$program" "build-pack/$program"; done
  # The C and C++ runtimes must be the other machine's own, which its cuDNN was built for.
  ldd "${programs[@]/#/build-pack/}" | awk '$2 == "=>" { print $3 }' | sort -u |
    grep -Ev '/lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s|z)\.so' | xargs cp --dereference --target-directory "$pack/lib"
  for path; do given+=(-C "$(realpath "$(dirname "$path")")" "$(basename "$path")"); done
  (($# == 0)) || tar --create --dereference --xz --file "$pack/given.tar.xz" "${given[@]}"

  local megabytes
  megabytes=$(du --summarize --apparent-size --block-size 1000000 "$pack" | cut -f1)
  echo "gpu-pack/ holds $megabytes MB"
  ((megabytes < 60)) || { echo "That is not under 60 MB: pack less data at a time." >&2 && exit 1; }
}

# item NAME SECONDS COMMAND...  A test that was skipped has failed: there is meant to be a GPU.
item() {
  local name=$1 limit=$2 start=$SECONDS verdict=ok
  shift 2
  timeout --kill-after 5 "$limit" "$@" >"$results/$name.log" 2>&1 || verdict="FAILED ($?)"
  tail -n "${lines:-8}" "$results/$name.log"
  printf '%-24s %-12s %4d s\n' "$name" "$verdict" $((SECONDS - start)) | tee -a "$scratch/summary" "$results/summary.txt"
}

# selftest NAME SECONDS ITEMS
selftest() { item "$1" "$2" "$holdfast" selftest --device cuda --only "$3" --out "$results/$1.json"; }

# beside_pytorch NAME SECONDS OPTION...
beside_pytorch() {
  lines=30 item "$1" "$2" python3 bench/compare.py --holdfast "$holdfast" --device cuda --stage refinement \
    --json "$results/$1.json" "${@:3}"
}

stage_verdict() {
  selftest correctness 130 card,op,method
  # If the compiler is slow, its rows fail in time for the eager one to be reported.
  beside_pytorch headline 340 --no-parity --timeout 200 --rows eager+batched+graph compile+batched+graph
}

stage_machine() {
  item nvidia-smi 20 nvidia-smi --query-gpu=name,compute_cap,driver_version,memory.total --format=csv
  item info 60 "$holdfast" info
  item torch 90 python3 -c 'import torch; print(torch.__version__, torch.backends.cudnn.version())'
}

stage_tests() {
  for layer in kernels engine methods; do item "$layer" 90 "$pack/bin/test_device" "--source-file=*/tests/$layer/*"; done
  item c-api 30 "$pack/bin/test_capi_cuda"
  item moving 70 env HOLDFAST="$holdfast" python3 tests/tools/moving_test.py
  item plans 80 "$pack/bin/test_cudnn_plans" gpu # its log has the card's properties as cuDNN sees them
}

stage_sanitizer() {
  for tool in memcheck racecheck initcheck; do
    # initcheck must see cuDNN's kernels too, or it takes all that they wrote for unwritten.
    local ours=(--kernel-name kns=holdfast)
    [[ $tool != initcheck ]] || ours=()
    item "$tool" 150 compute-sanitizer --tool "$tool" "${ours[@]}" --error-exitcode 1 "$pack/bin/test_device" \
      '--test-case=reference run: dare-paper,reference run: clue-published,in bf16*,*losses match*'
  done
}

stage_speed() {
  selftest dare32 260 'step dare 32x32'
  selftest clue32 210 'step clue 32x32'
}

stage_large() {
  selftest dare64 210 'step dare 64x64'
  selftest clue224 260 'step clue 224x224'
}

stage_profile() {
  local lines=12 dare=("$holdfast" bench step --device cuda --variant published)
  item dare32-stages 240 "${dare[@]}"
  item dare32-profile 60 "${dare[@]}" --stage refinement --steps 25 --profile on
  for runs in 2 4; do
    item "dare32-$runs-at-once" 60 xargs -a <(seq $runs) -P $runs -I{} "${dare[@]}" --stage refinement --steps 1000
  done
}

stage_kernels() {
  local lines=80
  item kernels 230 "$holdfast" bench kernels --device cuda --dtype bf16
  item fused-losses 230 "$holdfast" bench losses --device cuda --rows 32,1024,8192 --dtype fp32,bf16
}

stage_losses() { lines=40 item losses 460 python3 bench/compare_losses.py --holdfast "$holdfast" --device cuda; }

stage_rival() { beside_pytorch rival 470 --rows reference compile+graph compile+batched+graph; }

stage_train() {
  for precision in auto fp32; do
    item "demo-$precision" 200 "$holdfast" train --data demo --device cuda --precision $precision --out "$scratch/$precision"
  done
}

stage_traces() { lines=30 item traces 450 python3 "$scratch/check.py" "$holdfast" traces --device cuda; }

stage_resume() {
  lines=20 item resume 400 python3 "$scratch/check.py" "$holdfast" resume --device cuda
}

stage_learn() { lines=20 item learn 450 python3 "$scratch/check.py" "$holdfast" learn --device cuda; }

stage_real() {
  local names=()
  [[ ! -d $scratch/digits ]] || names+=(digits)
  [[ ! -d $scratch/cifar-100-binary ]] || names+=(icifar20)
  item real 450 python3 "$scratch/check.py" "$holdfast" real "${names[@]}" --data "$scratch" --device cuda
}

run_stages() {
  for stage; do declare -F "stage_$stage" >/dev/null || usage; done
  results=${results:-$pack/results}
  scratch=$(mktemp -d)
  trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT
  mkdir -p "$results" || exit
  [[ ! -e $pack/given.tar.xz ]] || tar --extract --file "$pack/given.tar.xz" -C "$scratch"
  export HOLDFAST_TEST_DEVICE=cuda HOLDFAST_TESTS_DIR=$PWD/tests PYTHONUNBUFFERED=1
  # PyTorch's own cuDNN and cuBLAS, so that both sides use the same.
  local packages
  packages=$(python3 -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/nvidia
  for library in "$packages"/*/lib/libcudnn.so.9 "$packages"/*/lib/libcublas.so.*; do
    [[ ! -e $library || $library != *cudnn.so* ]] || export HOLDFAST_CUDNN=${HOLDFAST_CUDNN:-${library%/*}}
    [[ ! -e $library || $library != *cublas.so* ]] || export HOLDFAST_CUBLAS=${HOLDFAST_CUBLAS:-${library%/*}}
  done

  for stage; do "stage_$stage"; done
  echo && cat "$scratch/summary"
  ! grep -q FAILED "$scratch/summary"
}

usage() {
  sed -n '2,/^set /s/^# \?//p' "tools/$(basename "$0")" >&2
  exit 2
}

case ${1:-} in
  pack) set -e && shift && make_pack "$@" ;;
  run) (($# > 1)) || usage && shift && run_stages "$@" ;;
  *) usage ;;
esac
