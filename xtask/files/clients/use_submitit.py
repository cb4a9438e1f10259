"""Run functions as jobs through submitit."""

import operator
import time

import submitit


def rank() -> tuple[int, int]:
    environment = submitit.JobEnvironment()
    return environment.node, environment.global_rank


def await_state(job: submitit.Job, state: str) -> None:
    while not job.get_info(mode="force").get("State", "").startswith(state):
        time.sleep(0.2)


def main() -> None:
    executor = submitit.AutoExecutor(folder="submitit")
    assert executor.cluster == "slurm", executor.cluster
    executor.update_parameters(timeout_min=5, slurm_partition="compute", mem_gb=1)

    single = executor.submit(operator.add, 5, 7)
    array = executor.map_array(operator.mul, [1, 2, 3], [4, 5, 6])
    failing = executor.submit(operator.truediv, 1, 0)
    sleeping = executor.submit(time.sleep, 600)
    executor.update_parameters(nodes=2, tasks_per_node=2, gpus_per_node=1, slurm_partition="gpu")
    wide = executor.submit(rank)

    assert single.result() == 12
    assert [job.result() for job in array] == [4, 10, 18]
    assert wide.results() == [(0, 0), (0, 1), (1, 2), (1, 3)]
    assert "ZeroDivisionError" in str(failing.exception())
    await_state(array[2], "COMPLETED")
    await_state(failing, "FAILED")
    await_state(sleeping, "RUNNING")
    sleeping.cancel()
    await_state(sleeping, "CANCELLED")


if __name__ == "__main__":
    main()
