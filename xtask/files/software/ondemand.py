"""Makes the calls of Open OnDemand's Slurm adapter, and reads the answers as it does."""

import re
import subprocess
import sys
import time
from pathlib import Path

import yaml  # type: ignore[import-untyped,unused-ignore]

RECORD, UNIT = "\x1e", "\x1f"
LETTERS = "aABcCdDeEfFgGhHiIjJkKlLmMnNoOqPQrStTuUvVwWxXyYzZb"
HISTORY = (
    "User,Group,JobId,JobName,Elapsed,ReqMem,AllocCPUS,ReqCPUS,Timelimit,State,"
    "TotalCPU,MaxRSS,Partition,Submit,Start,End,ReqTRES"
)
CLUSTER = yaml.safe_load(Path(sys.argv[1]).read_text())["v2"]


def call(name: str, *args: str, stdin: str = "") -> str:
    cluster = [] if name == "sacctmgr" else ["-M", "lab"]
    line = [f"{CLUSTER['job']['bin']}/{name}", *args, *cluster]
    bare = {"PATH": "/usr/bin:/bin"}
    ran = subprocess.run(line, input=stdin, env=bare, text=True, capture_output=True, check=False)
    assert ran.returncode == 0, (line, ran.stderr)
    return ran.stdout


def job(number: str) -> dict[str, str]:
    fields = RECORD + UNIT.join("%" + letter for letter in LETTERS)
    printed = call("squeue", "--all", "--states=all", "--noconvert", "-o", fields, "-j", number)
    values = printed.split(RECORD)[2].rstrip("\n").split(UNIT)
    return dict(zip(LETTERS, values, strict=True))


def until(number: str, state: str) -> None:
    deadline = time.monotonic() + 60
    while job(number)["t"] != state:
        assert time.monotonic() < deadline, job(number)
        time.sleep(0.1)


query = ["format=account,cluster,partition,qos", "where", "user=nobody"]
accounts = call("sacctmgr", "-nP", "show", "users", "withassoc", *query)
assert [line.split("|")[:2] for line in accounts.splitlines()] == [["p1", "lab"]], accounts

words = call("scontrol", "show", "part", "-o").split()
assert all(re.fullmatch(r"\w+=.+", word) for word in words), words
assert words[0] == "PartitionName=main", words

body = "module load hello && hello > ondemand.out; sleep 300"
script = "#!/bin/bash\n" + CLUSTER["batch_connect"]["basic"]["script_wrapper"] % body
options = ["-H", "-D", str(Path.cwd()), "-J", "sys/dashboard/desktop", "-A", "p1", "-t", "00:05:00"]
number = (
    call("sbatch", *options, "--export", "NONE", "--parsable", stdin=script).strip().split(";")[0]
)
held = job(number)
assert (held["t"], held["r"], held["a"], held["l"]) == ("PD", "JobHeldUser", "p1", "5:00"), held
call("scontrol", "hold", number)
call("scontrol", "release", number)
until(number, "R")
assert job(number)["N"] == "p1"
named = call("squeue", "-h", "-O", f"JobID:{UNIT},StateCompact:{UNIT},tres-alloc:{RECORD}")
assert named.startswith(f"{number}{UNIT}R{UNIT}cpu=1,"), named

totals = call("sinfo", "-aho %A/%D/%C").splitlines()[-1].strip().split("/")
assert [totals[at] for at in (0, 2, 3, 6)] == ["1", "2", "1", "8"], totals
assert call("sinfo", "-o %G").split() == ["CLUSTER:", "lab", "GRES", "(null)"]
rows = call("sinfo", "-ahNO ,nodehost,gres:10,gresused:10").splitlines()
assert [len(row.split()) for row in rows[-2:]] == [3, 3], rows
nodes = call("sinfo", "-ho", RECORD + UNIT.join(["%c", "%n", "%f"])).split(RECORD)[1:]
assert sorted(node.strip().split(UNIT)[2] for node in nodes) == ["fast", "plain"], nodes

output = Path("ondemand.out")
for _ in range(600):
    if output.exists() and output.read_text():
        break
    time.sleep(0.1)
assert output.read_text() == "Hello 1.0\n"
call("scancel", number)
until(number, "CA")
options = ["-P", "--delimiter", UNIT, "-n", "--units", "G", "--allocations", "-o", HISTORY]
past = call("sacct", *options, "-j", number).rstrip("\n").split(UNIT)
assert len(past) == 17 and past[9].startswith("CANCELLED"), past
