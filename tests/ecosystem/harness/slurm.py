"""A real one-node Slurm on a private loopback. Its one GPU is a stand-in device file."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import install, tools
from .machine import Machine, write_files

NODE_PORT = 6818
CLIENTS = ("sbatch", "scancel", "scontrol", "squeue")

SETTINGS = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmdPort={port}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthType=auth/munge
# A requeued job waits for its old credential to expire.
AuthInfo=socket={root}/munge.socket,cred_expire=5
PluginDir={libraries}/slurm-wlm
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/slurmctld.pid
SlurmdPidFile={root}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=100
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
GresTypes=gpu
NodeName=node NodeHostname=node NodeAddr=127.0.0.1 CPUs=4 RealMemory=4000 TmpDisk=1000 Gres=gpu:1
PartitionName=main Nodes=ALL Default=YES PriorityTier=1
PartitionName=urgent Nodes=ALL PriorityTier=2 PreemptMode=OFF
"""

# Slurm looks addresses up in a way that finds none on a machine that has only 127.0.0.1.
SECOND_ADDRESS = """
import fcntl, socket, struct
SIOCSIFADDR = 0x8916
request = struct.pack("16sH2x4s16x", b"lo:1", socket.AF_INET, socket.inet_aton("127.0.0.2"))
fcntl.ioctl(socket.socket(), SIOCSIFADDR, request)
"""

START = """
set -e
{python} {root}/second_address.py
mungekey --create --keyfile={root}/munge.key
munged --force --key-file={root}/munge.key --socket={root}/munge.socket \
    --pid-file={root}/munged.pid --log-file={root}/munged.log --seed-file={root}/munged.seed
slurmctld -D &
until scontrol ping; do sleep 0.2; done
exec slurmd -D -N node -d {root}/wrappers/slurmstepd
"""


class Slurm:
    def __init__(self, root: Path) -> None:
        unpacked = install.debian("slurmctld", "slurmd", "slurm-client", "munge")
        libraries = next(unpacked.glob("usr/lib/*/slurm-wlm")).parent
        # Debian's programs expect to be installed, so each gets a wrapper that says where everything is.
        variables = {"LD_LIBRARY_PATH": f"{libraries}:{libraries}/slurm-wlm", "SLURM_CONF": f"{root}/slurm.conf"}
        exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
        daemons = [*unpacked.glob("usr/sbin/slurm*-wlm"), *unpacked.glob("usr/sbin/munge*")]
        for program in [*daemons, *(unpacked / "usr/bin" / name for name in CLIENTS)]:
            # A daemon ignores part of its settings under any name but its usual one.
            name = program.name.removesuffix("-wlm")
            wrapper = f'#!/bin/bash\n{exports} exec -a {name} {shlex.quote(str(program))} "$@"\n'
            write_files(root / "wrappers", {name: wrapper})
            (root / "wrappers" / name).chmod(0o755)
        self.clients = tools.Tool([root / "wrappers" / name for name in CLIENTS])
        self.machine = Machine(root)
        self.machine.add(tools.Tool(list((root / "wrappers").iterdir())))
        files = {
            "slurm.conf": SETTINGS.format(root=root, libraries=libraries, port=NODE_PORT),
            "gres.conf": "Name=gpu File=/dev/null\n",
            "second_address.py": SECOND_ADDRESS,
            "start.sh": START.format(root=root, python=sys.executable),
        }
        write_files(root, files)

    @contextmanager
    def running(self) -> Iterator["Slurm"]:
        with self.machine.serving(["sh", self.machine.root / "start.sh"], NODE_PORT):
            yield self
