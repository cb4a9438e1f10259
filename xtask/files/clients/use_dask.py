"""Start two dask workers as jobs, and compute on them."""

import os

from dask_jobqueue import SLURMCluster
from distributed import Client


def main() -> None:
    cluster = SLURMCluster(
        cores=1,
        memory="1GB",
        walltime="00:05:00",
        queue="compute",
        account="p1",
        scheduler_options={"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--host 127.0.0.1", "--dashboard-address 127.0.0.1:0"],
    )
    with cluster, Client(cluster) as client:
        cluster.scale(2)
        client.wait_for_workers(2, timeout=120)
        jobs = set(client.run(os.getenv, "SLURM_JOB_ID").values())
        assert len(jobs - {None}) == 2, jobs
        assert client.submit(sum, client.map(abs, range(-10, 0))).result() == 55


if __name__ == "__main__":
    main()
