#!/usr/bin/env bash
# A Slurm cluster of its own, on loopback, without accounting: munged, slurmctld, and the nodes n1 and n2, each
# with four CPUs and four make-believe GPUs. Needs root. Its commands find it through SLURM_CONF=FOLDER/slurm.conf.
#   private-slurm.sh FOLDER PORT PORT PORT [SETTING…]
# Prints "ready", and stops the cluster when its standard input closes, so that it cannot outlive a test.
set -euo pipefail
export PATH=$PATH:/usr/sbin
# Slurm's daemons listen on the address of the host's name.
if [[ $(getent ahostsv4 "$(hostname)") != 127.* ]]; then
  exec unshare --uts bash -c 'hostname localhost && exec "$@"' - "$0" "$@"
fi
folder=$1
export SLURM_CONF=$folder/slurm.conf
mkdir -p "$folder"/{state,n1,n2}
cd "$folder"

head -c 128 /dev/urandom | install -m 600 /dev/stdin munge.key
for gpu in 0 1 2 3; do ln -s /dev/null "gpu$gpu"; done
echo "Name=gpu File=$folder/gpu[0-3]" >gres.conf
cat >slurm.conf <<SETTINGS
ClusterName=private
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$2
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket=$folder/munge.socket
SlurmUser=root
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/%n
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=REQUEUE
KillWait=2
GresTypes=gpu
NodeName=DEFAULT CPUs=4 Gres=gpu:4
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$3 Features=one
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=$4 Features=two
PartitionName=main Nodes=n1,n2 Default=YES PriorityTier=1
PartitionName=urgent Nodes=n1,n2 PriorityTier=2
$(printf '%s\n' "${@:5}")
SETTINGS

pids=()
stop() {
  timeout 5 scancel --user=root --signal=KILL --full || true
  timeout 5 scancel --user=root || true
  for _ in $(seq 50); do
    [ -n "$(timeout 2 squeue --noheader)" ] || break
    sleep 0.1
  done
  kill -KILL "${pids[@]}"
  wait
} 2>/dev/null
trap stop EXIT

start() {
  "${@:2}" </dev/null >"$1.log" 2>&1 &
  pids+=($!)
}
wait_until() {
  for _ in $(seq 300); do
    if "$@"; then return; fi
    sleep 0.1
  done
  tail ./*.log >&2
  exit 3
}
nodes_are_idle() { [ "$(sinfo --noheader --partition=main --format='%D %t' 2>/dev/null)" = "2 idle" ]; }

start munged munged --foreground --force --socket="$folder/munge.socket" --key-file="$folder/munge.key" \
  --pid-file="$folder/munged.pid" --seed-file="$folder/munge.seed"
wait_until test -S munge.socket
start slurmctld slurmctld -D
wait_until grep -qs 'Running as primary' slurmctld.log
start n1 slurmd -D -N n1
start n2 slurmd -D -N n2
wait_until nodes_are_idle
echo ready
read -r || true
