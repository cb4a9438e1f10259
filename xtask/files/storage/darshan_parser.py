#!/usr/bin/python3
"""Stands in for darshan-parser, which no registry has, over Darshan's own library.

The library reads the log and prints every description and record, as it does for that program.
Only the job's heading is written here. With --totals, it prints the bytes that the binary records
hold. DARSHAN names the folder into which PyPI's darshan was unpacked.
"""

import ctypes as c
import os
import sys
from pathlib import Path

LIBRARY = c.CDLL(str(next(Path(os.environ["DARSHAN"]).glob("*/libdarshan-util*"))))
LIBRARY.darshan_log_open.restype = c.c_void_p
LIBC = c.CDLL(None)


class Module(c.Structure):
    _fields_ = (
        ("name", c.c_char_p),
        *[(name, c.c_int) for name in ("length", "version", "index", "partial")],
    )


class Mount(c.Structure):
    _fields_ = (("kind", c.c_char * 3015), ("path", c.c_char * 3015))


class Name(c.Structure):
    _fields_ = (("id", c.c_uint64), ("name", c.c_char_p))


class Functions(c.Structure):
    _fields_ = (
        ("get", c.CFUNCTYPE(c.c_int, c.c_void_p, c.POINTER(c.c_void_p))),
        ("put", c.c_void_p),
        ("show", c.CFUNCTYPE(None, c.c_void_p, c.c_char_p, c.c_char_p, c.c_char_p)),
        ("describe", c.CFUNCTYPE(None, c.c_int)),
    )


def listed(log: c.c_void_p, what: str, kind: type[c.Structure]) -> list[c.Structure]:
    items, count = c.POINTER(kind)(), c.c_int()
    getattr(LIBRARY, f"darshan_log_get_{what}")(log, c.byref(items), c.byref(count))
    return [items[nth] for nth in range(count.value)]


def counter(record: c.c_void_p, module: str, name: str) -> int:
    """The counters follow a record's id and rank, in the order of their names."""
    names = (c.c_char_p * 100).in_dll(LIBRARY, f"{module.lower()}_counter_names")
    at = next(n for n in range(100) if names[n] == f"{module}_{name}".encode())
    return max(0, int(c.cast(record, c.POINTER(c.c_int64))[2 + at]))


def main() -> None:
    log = c.c_void_p(LIBRARY.darshan_log_open(sys.argv[-1].encode()))
    job = (c.c_int64 * 200)()
    if not log or LIBRARY.darshan_log_get_job(log, job) < 0:
        sys.exit(1)
    mounts = listed(log, "mounts", Mount)
    names = {it.id: it.name for it in listed(log, "name_records", Name)}
    only_totals, totals = "--totals" in sys.argv, [0, 0]
    run_time = job[3] - job[1] + 1
    heading = f"# jobid: {job[6]}\n# nprocs: {job[5]}\n# run time: {run_time}"
    if not only_totals:
        print(f"# darshan log version: 3\n{heading}", flush=True)
    table = (c.POINTER(Functions) * 64).in_dll(LIBRARY, "mod_logutils")
    for module in listed(log, "modules", Module):
        if not table[module.index] or module.name.startswith(b"DXT"):
            continue
        functions = table[module.index].contents
        if functions.describe and not only_totals:
            functions.describe(module.version)
        while functions.get(log, c.byref(record := c.c_void_p())) == 1:
            name = names.get(c.cast(record, c.POINTER(c.c_uint64))[0], b"UNKNOWN")
            places = [(it.path, it.kind) for it in mounts if name.startswith(it.path)]
            if not only_totals:
                functions.show(record, name, *(places or [(b"UNKNOWN",) * 2])[0])
            elif module.name in (b"POSIX", b"STDIO") and not name.startswith(b"<STD"):
                for nth, way in enumerate(("BYTES_READ", "BYTES_WRITTEN")):
                    totals[nth] += counter(record, module.name.decode(), way)
    LIBC.fflush(None)
    if only_totals:
        print(*totals)


main()
