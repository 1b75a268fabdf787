"""Starts several ranks on loopback."""

import os
import socket
import subprocess
import sys
import textwrap

LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


def torchrun(count, *words):
    launcher = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={count}"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    how = {"capture_output": True, "text": True, "timeout": 120, "env": os.environ | LOOPBACK}
    return subprocess.run([*launcher, *map(str, words)], **how)


def ranks(count, program, awaited=None, **environment):
    """The exit status, stdout and stderr of the first `awaited` ranks, with no launcher to end
    those that hang."""
    shared = {"WORLD_SIZE": str(count), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    shared |= {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1", **LOOPBACK}
    started = [
        subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(program)],
            env=os.environ | shared | environment | {"RANK": str(rank)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in range(count)
    ]
    try:
        printed = [process.communicate(timeout=120) for process in started[:awaited]]
        return [(p.returncode, *streams) for p, streams in zip(started, printed, strict=False)]
    finally:
        for process in started:
            process.kill()
            process.wait()
