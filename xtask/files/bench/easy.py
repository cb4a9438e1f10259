"""Replays a log under AccaSim's EASY backfilling: easy.py LOG PROCESSORS.

Prints how many jobs it dispatched. Every output that AccaSim can do without is off.
"""

import json
import sys
from pathlib import Path

from accasim.base.allocator_class import FirstFit
from accasim.base.scheduler_class import EASYBackfilling
from accasim.base.simulator_class import Simulator


def main(log: str, processors: int) -> None:
    """AccaSim takes each processor of a log for a node."""
    machine = {
        "equivalence": {"processor": {"core": 1}},
        "groups": {"plain": {"core": 1}},
        "resources": {"plain": processors},
    }
    Path("machine.json").write_text(json.dumps(machine))
    simulator = Simulator(
        log,
        "machine.json",
        EASYBackfilling(FirstFit()),
        scheduling_output=False,
        statistics_output=False,
        show_statistics=False,
        RESULTS_FOLDER_PATH="results",
        LOG_LEVEL="ERROR",
    )
    simulator.start_simulation()
    print(json.dumps({"jobs": simulator.dispatched_jobs}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
