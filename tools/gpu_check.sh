#!/usr/bin/env bash
# Proves the CUDA back end on a GPU machine that has PyTorch and cuDNN, but no network and none of our other libraries.
#
#   tools/gpu_check.sh pack [PATH...]    here: fills gpu-pack/ with the programs, their libraries and these cases or data
#   tools/gpu_check.sh run STAGE...      there, in a copy of this tree with gpu-pack/ in it
#
# Each stage takes under 8 minutes. Every item has a time limit, and one that fails does not stop the rest.
#
#   machine     the card, the driver and the libraries found
#   tests       every kernel, plan and reference run; grouped against separate passes; graphs against op by op
#   sanitizer   compute-sanitizer's memcheck, racecheck and initcheck on our kernels
#   speed       each step with graphs on and off, and op by op; several runs at once
#   kernels     ceilings, and every kernel checked against float64 and timed
#   losses      the fused losses beside PyTorch's
#   rival       DARE's step beside PyTorch's fastest rows
#   train       the demo, in bf16 and fp32
#   traces      if check.py and golden/ were packed: its reference runs
#   resume      likewise: killed and resumed against unbroken
#   learn       likewise: domains added later against one go
#   real        if its data sets were packed too: its runs on real pictures
#
# $CUDAARCHS chooses the cards to pack for (90), and $HOLDFAST_RESULTS where the logs go (gpu-pack/results).
set -uo pipefail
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
  printf '%-24s %-12s %4d s\n' "$name" "$verdict" $((SECONDS - start)) | tee -a "$scratch/summary"
}

stage_machine() {
  item nvidia-smi 20 nvidia-smi --query-gpu=name,compute_cap,driver_version,memory.total --format=csv
  item info 60 "$holdfast" info
  item torch 90 python3 -c 'import torch; print(torch.__version__, torch.backends.cudnn.version())'
}

stage_tests() {
  for layer in kernels engine methods; do item "$layer" 120 "$pack/bin/test_device" "--source-file=*/tests/$layer/*"; done
  item c-api 30 "$pack/bin/test_capi_cuda"
  item moving 60 env HOLDFAST="$holdfast" python3 tests/tools/moving_test.py
  item plans 90 "$pack/bin/test_cudnn_plans" gpu # its log has the card's properties as cuDNN sees them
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
  local lines=12 dare=("$holdfast" bench step --device cuda --variant published)
  item dare32 90 "${dare[@]}"
  item dare32-no-graphs 30 "${dare[@]}" --cuda-graphs off --steps 200
  item dare32-profile 30 "${dare[@]}" --stage refinement --steps 25 --profile on
  item dare64 80 "${dare[@]}" --image-size 64 --steps 200
  item clue32 60 "$holdfast" bench step --device cuda --method clue --variant published --stem imagenet
  item clue224 80 "$holdfast" bench step --device cuda --method clue --variant published --stem imagenet \
    --image-size 224 --batch-size 64 --steps 100
  for runs in 2 4; do
    item "dare32-$runs-at-once" 30 xargs -a <(seq $runs) -P $runs -I{} "${dare[@]}" --stage refinement --steps 1000
  done
}

stage_kernels() {
  local lines=80
  item kernels 230 "$holdfast" bench kernels --device cuda --dtype bf16
  item fused-losses 230 "$holdfast" bench losses --device cuda --rows 32,1024,8192 --dtype fp32,bf16
}

stage_losses() { lines=40 item losses 460 python3 bench/compare_losses.py --holdfast "$holdfast" --device cuda; }

stage_rival() {
  local lines=30
  item rival 460 python3 bench/compare.py --holdfast "$holdfast" --device cuda --stage refinement \
    --rows reference compile+graph compile+batched+graph --json "$results/rival.json"
}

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
  results=${HOLDFAST_RESULTS:-$pack/results}
  scratch=$(mktemp -d)
  trap 'chmod -R u+w "$scratch" && rm -rf "$scratch"' EXIT
  mkdir -p "$results"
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
  echo && tee "$results/summary.txt" <"$scratch/summary"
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
