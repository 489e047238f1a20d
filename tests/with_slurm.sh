#!/bin/bash
# Runs a command beside a one-node Slurm of its own, which listens on loopback and ends with the command.
#
#   tests/with_slurm.sh sinfo
#
# It has two slots. Jobs of the partition `urgent` pre-empt those of `normal`, the default.
set -euo pipefail

refuse() {
  echo "with_slurm.sh: $*" >&2
  exit 1
}

PATH=$PATH:/usr/sbin
for program in munged slurmctld slurmd sbatch; do
  command -v $program >/dev/null || refuse "$program is missing; install slurm-wlm and munge"
done
[[ $EUID == 0 ]] || refuse "slurmd needs root; run this with sudo"
# Slurm can bind to nothing narrower than the address of the machine's name.
address=$(getent ahostsv4 "$(hostname)" | awk 'NR == 1 {print $1}') || true
[[ $address == 127.* ]] || refuse "$(hostname) must be a loopback address in /etc/hosts, not '$address'"

folder=$(mktemp -d)
daemons=()
export SLURM_CONF=$folder/slurm.conf

# shellcheck disable=SC2317  # the trap calls it
stop() {
  local status=$?
  set +e
  if [[ -v is_up ]]; then  # jobs would outlive their daemons
    scancel --full --signal=KILL --me
    scancel --me
    await has_no_jobs
  fi
  kill "${daemons[@]}"
  wait
  ((status == 0)) || tail -n 15 "$folder"/*.log >&2
  rm -rf "$folder"
}
trap stop EXIT

await() {
  for _ in {1..300}; do
    "$@" && return
    sleep 0.1
  done
  return 1
}
# shellcheck disable=SC2317
has_no_jobs() { [[ -z $(squeue --noheader) ]]; }
# shellcheck disable=SC2317
is_idle() { [[ $(sinfo --noheader --partition=normal --format=%T 2>/dev/null) == idle ]]; }

read -r controller_port node_port < <(python3 -c '
import socket
held = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(one.getsockname()[1] for one in held))')

cat >"$SLURM_CONF" <<CONF
ClusterName=holdfast
SlurmctldHost=$(hostname -s)($address)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$folder/munge.socket,cred_expire=5
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
PlugStackConfig=$folder/plugstack.conf
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
GresTypes=gpu
NodeName=node NodeHostname=$(hostname -s) NodeAddr=$address CPUs=2 Gres=gpu:2
PartitionName=normal Nodes=node PriorityTier=1 Default=YES
PartitionName=urgent Nodes=node PriorityTier=2
CONF
# Only to be counted: Slurm wants a file for each GPU.
touch "$folder"/gpu{0,1}
echo "Name=gpu File=$folder/gpu[0-1]" >"$folder/gres.conf"

chmod 755 "$folder"
mungekey --create --keyfile="$folder/munge.key"
munged --foreground --key-file="$folder/munge.key" --socket="$folder/munge.socket" --pid-file="$folder/munged.pid" \
  --seed-file="$folder/munged.seed" >"$folder/munged.log" 2>&1 &
daemons+=($!)
await test -S "$folder/munge.socket" || refuse "munged did not start"
slurmctld -D >"$folder/slurmctld.log" 2>&1 &
daemons+=($!)
slurmd -D -N node >"$folder/slurmd.log" 2>&1 &
daemons+=($!)
await is_idle || refuse "Slurm did not start"
is_up=yes

"$@"
