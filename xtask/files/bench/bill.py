"""The peer of `hpcsite bill`: prices a dump at the rates of ledger.toml, by project.

With --categories, each distinct text is parsed once rather than in every row.
"""

import json
import sys

import pandas as pd

PER_CORE = {"main": 1.0, "memory": 1.25, "gpu": 0.0}
PER_NODE = {"main": 0.0, "memory": 0.0, "gpu": 130.0}
KEY = ["Cluster", "JobID", "Submit"]
TEXT = ["Account", "Partition", "Elapsed", "State", "AllocTRES"]


def seconds(elapsed: pd.Series) -> pd.Series:
    if elapsed.dtype != "category":
        return pd.to_timedelta(elapsed).dt.total_seconds()
    each = pd.to_timedelta(elapsed.cat.categories).total_seconds().to_numpy()
    return pd.Series(each[elapsed.cat.codes], elapsed.index)


def main(path: str, categories: bool) -> None:
    types = dict.fromkeys(TEXT, "category" if categories else "str")
    runs = pd.read_csv(path, sep="|", usecols=KEY + TEXT, dtype=types)
    runs = runs.drop_duplicates(KEY, keep="last")
    runs = runs[runs["State"] != "NODE_FAIL"]

    def count(resource: str) -> pd.Series:
        return runs["AllocTRES"].str.extract(rf"{resource}=(\d+)", expand=False).astype(float)

    minutes = seconds(runs["Elapsed"]) / 60
    rate = count("cpu") * runs["Partition"].map(PER_CORE).astype(float)
    rate += count("node") * runs["Partition"].map(PER_NODE).astype(float)
    accounts = (rate * minutes).groupby(runs["Account"], observed=True).sum()
    print(json.dumps({"total_su": accounts.sum(), "accounts": accounts.to_dict()}))


if __name__ == "__main__":
    main(sys.argv[1], "--categories" in sys.argv)
