"""Buckets and `skelopt launch`, against moto and a real job server."""

import json
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest
import yaml

from tests.clusters.helpers import MOTO, TOKEN, listening, moto, ray_head
from tests.orchestrator.helpers import TINY, skelopt, start, stored, wait_until

SSH = """#!/bin/sh
# Stands in for ssh and rsync. It runs nothing.
echo "$(basename "$0") $*" >> "$HOME/calls"
case "$*" in *"$FAIL_ON"*) exit 1 ;; *"job status"*) echo "Job '$(ls "$HOME/skelopt-launches")' succeeded" ;; esac
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    return tmp_path


def dry_run(folder, on, *options):
    said = skelopt("launch", "tiny.yaml", "--on", on, "--dry-run", "--gpus=3", *options, cwd=folder, env=MOTO | TOKEN)
    assert "per hour" in said.stdout
    assert sorted(path.name for path in folder.iterdir()) == ["skelopt-launches", "tiny.yaml"]
    (files,) = (folder / "skelopt-launches").iterdir()
    written = b"".join(path.read_bytes() for path in files.rglob("*") if path.is_file())
    assert not [
        secret for secret in (MOTO["AWS_SECRET_ACCESS_KEY"], TOKEN["RAY_AUTH_TOKEN"]) if secret.encode() in written
    ]
    assert all("==" in line for line in (files / "bundle/requirements.txt").read_text().splitlines())
    return files


def cluster_file(files):
    from ray.autoscaler._private.util import validate_config

    text = (files / "cluster.yaml").read_text()
    validate_config(config := yaml.safe_load(text))
    assert "0.0.0.0" not in text
    assert [config["available_node_types"]["worker"][key] for key in ("min_workers", "max_workers")] == [0, 3]
    return config


def test_the_aws_file_passes_ec2s_own_check(folder):
    session, validate = pytest.importorskip("botocore.session"), pytest.importorskip("botocore.validate")
    shape = session.get_session().get_service_model("ec2").operation_model("RunInstances").input_shape
    for node in cluster_file(files := dry_run(folder, "aws"))["available_node_types"].values():
        validate.validate_parameters(node["node_config"] | {"MinCount": 1, "MaxCount": 1}, shape)
    assert "YOUR-BUCKET/skelopt/*" in json.loads((files / "head-policy.json").read_text())["Statement"][0]["Resource"]


def fits(value, schema, resolve=lambda schema: schema):
    """Against an OpenAPI-like schema, refusing the unknown keys that a server would drop."""
    schema = resolve(schema)
    assert value in schema.get("enum", [value])
    if isinstance(value, dict):
        assert set(schema.get("required", ())) <= value.keys()
        for key, inner in value.items():
            fits(inner, schema.get("properties", {}).get(key) or schema["additionalProperties"], resolve)
    elif isinstance(value, list):
        for inner in value:
            fits(inner, schema["items"], resolve)
    else:
        assert {str: "string", bool: "boolean", int: "integer"}[type(value)] in [
            one["type"] for one in schema.get("anyOf", [schema])
        ]


def test_the_gcp_file_passes_compute_engines_schema(folder):
    documents = pytest.importorskip("googleapiclient.discovery_cache")
    schemas = json.loads(documents.get_static_doc("compute", "v1"))["schemas"]
    for node in cluster_file(dry_run(folder, "gcp"))["available_node_types"].values():
        fits(node["node_config"], schemas["Instance"], lambda schema: schemas.get(schema.get("$ref"), schema))


def test_the_rayjob_passes_kuberays_schema(folder):
    job = yaml.safe_load((dry_run(folder, "kuberay") / "rayjob.yaml").read_text())
    assert job["spec"]["shutdownAfterJobFinishes"]
    if not (definition := os.environ.get("KUBERAY_CRD")):
        pytest.skip("set KUBERAY_CRD to KubeRay's ray.io_rayjobs.yaml")
    versions = yaml.safe_load(Path(definition).read_text())["spec"]["versions"]
    schema = next(version for version in versions if version["name"] == "v1")["schema"]["openAPIV3Schema"]
    fits(job["spec"], schema["properties"]["spec"])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--on=aws", "--out=here"), "must start with s3://"),
        (("--on=aws", "--out=s3://key:secret@bucket"), "cannot hold credentials"),
        (("--on=slurm", "--option=partition=a;b"), "cannot be 'a;b'"),
    ],
)
def test_an_unsafe_launch_is_refused(folder, words, message):
    assert message in skelopt("launch", "tiny.yaml", "--dry-run", *words, cwd=folder, code=2).stderr


@pytest.mark.slow
@pytest.mark.isolated
def test_two_sweeps_write_to_one_bucket_and_another_machine_reports_from_it(folder):
    (s3 := moto("s3")).create_bucket(Bucket="lab")
    machines = [{"SKELOPT_CACHE": str(folder / name), "SKELOPT_OUT": "s3://lab/runs"} for name in "abc"]
    for sweep in [start("sweep", "tiny.yaml", cwd=folder, env=machine) for machine in machines[:2]]:
        assert "0 failed" in sweep.communicate()[1]
    rows = json.loads(skelopt("results", "--format=json", cwd=folder, env=machines[2]).stdout)["rows"]
    assert [row["done"] for row in rows] == [3] * 4
    assert "learning-curves" in Path(skelopt("report", cwd=folder, env=machines[2]).stdout.strip()).read_text()
    skelopt("ui", "--sync-only", cwd=folder, env=machines[2])
    assert list((folder / "c").rglob("mlflow.db"))
    assert s3.head_object(Bucket="lab", Key="runs/reports/tiny/report.html")["ContentLength"] > 10**5


@pytest.mark.slow
@pytest.mark.isolated
@pytest.mark.parametrize(("fail_on", "code"), [("nothing at all", 1), ("pip install", 2), ("job submit", 2)])
def test_aws_goes_up_and_down_also_when_a_step_fails(folder, fail_on, code):
    ec2 = moto("ec2")
    moto("s3").create_bucket(Bucket="lab")
    moto("iam").create_instance_profile(InstanceProfileName="skelopt-head")
    group = ec2.create_security_group(GroupName="mine", Description="mine")["GroupId"]
    ssh = {"GroupId": group, "IpProtocol": "tcp", "FromPort": 22, "ToPort": 22}
    ec2.authorize_security_group_ingress(**ssh, CidrIp="192.0.2.7/32")
    (folder / "bin").mkdir()
    for name in ("ssh", "rsync"):
        (folder / "bin" / name).write_text(SSH)
        (folder / "bin" / name).chmod(0o755)
    environment = {"HOME": str(folder), "PATH": f"{folder}/bin:{os.environ['PATH']}", "FAIL_ON": fail_on}
    options = f"--option=image={ec2.describe_images()['Images'][0]['ImageId']}", f"--option=security_group={group}"
    launch = "launch", "tiny.yaml", "--on=aws", "--out=s3://lab/runs", "--yes", *options
    # With no real machine behind ssh nothing trains, so even a launch with no failing step ends unfinished.
    skelopt(*launch, cwd=folder, env=environment, code=code)
    instances = [one for group in ec2.describe_instances()["Reservations"] for one in group["Instances"]]
    assert [one["State"]["Name"] for one in instances] == ["terminated"]
    assert ("job submit" in (folder / "calls").read_text()) == (fail_on != "pip install")
    rules = [rule for group in ec2.describe_security_groups()["SecurityGroups"] for rule in group["IpPermissions"]]
    assert [one["CidrIp"] for rule in rules for one in rule["IpRanges"]] == ["192.0.2.7/32"]
    ec2.authorize_security_group_ingress(**ssh, CidrIp="0.0.0.0/0")
    assert "open to the world" in skelopt(*launch, cwd=folder, env=environment, code=2).stderr


@pytest.mark.slow
@pytest.mark.isolated
def test_a_submitted_job_finishes_after_its_client_and_its_files_have_gone(folder):
    ray_head("--num-cpus=2", "--dashboard-host=127.0.0.1")
    wait_until(lambda: listening(8265))
    (folder / ".gitignore").write_text("*\n")
    (folder / "own.py").write_text("def still(windows):\n    return windows")
    launch = "launch", "tiny.yaml", "--on=http://127.0.0.1:8265", "--detach", "--set=transform=own.py:still"
    assert "Launch on" in skelopt(*launch, cwd=folder, env=TOKEN, code=1, stdin=subprocess.DEVNULL).stderr
    name = re.search(r"Submitted (\S+)\.", skelopt(*launch, "--yes", cwd=folder, env=TOKEN).stderr)[1]
    (folder / "own.py").unlink()
    wait_until(lambda: len(stored(folder / "skelopt-results")) == 12)
    assert "6 done" in skelopt("launch", "--attach", name, cwd=folder, env=TOKEN).stdout
    endless = skelopt(*launch[:-1], "--set=steps=1e8", "--yes", cwd=folder, env=TOKEN).stderr
    skelopt("launch", "--cancel", name := re.search(r"Submitted (\S+)\.", endless)[1], cwd=folder, env=TOKEN)
    assert "unfinished" in skelopt("launch", "--attach", name, cwd=folder, env=TOKEN, code=1).stderr


SLURM = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/control.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
MpiDefault=none
CommunicationParameters=NoInAddrAny
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=ALL Default=YES
"""


@pytest.mark.slow
@pytest.mark.isolated
@pytest.mark.skipif(not shutil.which("slurmctld") or os.geteuid(), reason="needs Slurm, munge and root")
def test_the_slurm_script_under_a_real_slurm(folder):
    home = Path(tempfile.mkdtemp(dir="/tmp"))
    (home / "slurm.conf").write_text(SLURM.format(host=socket.gethostname().partition(".")[0], folder=home))
    (home / "key").write_bytes(os.urandom(128))
    os.environ["SLURM_CONF"] = str(home / "slurm.conf")
    # Slurm resolves no address on a host that has only loopback. This link leads nowhere.
    subprocess.run(
        "ip link add out type veth peer name end && ip address add 192.0.2.1/24 dev out && ip link set out up",
        shell=True,
        check=True,
    )
    places = [
        f"--{name}={home}/{file}"
        for name, file in {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "pid",
            "log-file": "log",
            "seed-file": "seed",
        }.items()
    ]
    subprocess.run(["munged", "--force", *places], check=True)
    for daemon in ("slurmctld", "slurmd"):
        subprocess.Popen([daemon, "-D"])
    wait_until(lambda: "idle" in subprocess.run("sinfo", capture_output=True, text=True).stdout, 30)
    said = skelopt("launch", "tiny.yaml", "--on=slurm", "--gpus=0", "--option=cpus_per_worker=2", "--yes", cwd=folder)
    assert "6 done, 0 reused, 0 failed" in said.stdout
    assert len(stored(folder / "skelopt-results")) == 12
    assert not [
        one for one in psutil.process_iter(["name"]) if one.info["name"] == "raylet" and one.status() != "zombie"
    ]
