"""A local sweep listens and connects on loopback only."""

import ipaddress
import re
import shutil
import subprocess

import pytest

from tests.orchestrator.helpers import TINY, start

# A network of its own with an address and a way out that lead nowhere: Ray takes them for real, and nothing can leave.
SETUP = (
    "ip link set lo up && ip link add out type veth peer name end && ip address add 192.0.2.2/24 dev out && "
    'ip link set out up && ip link set end up && ip route add default via 192.0.2.1 && exec "$@"'
)
ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", SETUP, "sh"]
# What an environment may have set that would hide a fault of skelopt's own.
UNSET = [
    "env",
    *(
        f"-u{name}"
        for name in ("RAY_USAGE_STATS_ENABLED", "MLFLOW_DISABLE_TELEMETRY", "DO_NOT_TRACK", "CI", "PYTEST_CURRENT_TEST")
    ),
]


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.fixture
def isolated(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"], capture_output=True).returncode:
        pytest.skip("needs unshare, iproute2 and the right to make a network namespace")
    (tmp_path / "tiny.yaml").write_text(TINY)
    return [*ISOLATED, *UNSET]


def test_every_listener_and_connection_is_on_loopback(isolated, tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    calls = "trace=bind,listen,connect,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "-qq", "-yy", "-s0", "--seccomp-bpf", "-e", calls, "-o", tmp_path / "calls"]
    process = start("sweep", "tiny.yaml", cwd=tmp_path, prefix=[*isolated, *strace])
    _, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    log = (tmp_path / "calls").read_text()
    listening = re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?([^\]>]+?)\]?:\d+\]", log)
    lines = [line for line in log.splitlines() if " bind(" not in line]
    reached = [found for line in lines for found in re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', line)]
    assert len(listening) > 3
    assert len(reached) > 3
    assert [address for address in {*listening, *reached} if not is_loopback(address)] == []
