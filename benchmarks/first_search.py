"""Apart from the peers' benchmarks, so that a new process imports only Turnkeeper."""

from benchmarks.workload import Talk, timed
from turnkeeper import Keeper


def first_search(path, embedder):
    with Keeper(path, embedder=embedder, background=False) as keeper:
        return timed(keeper.user("ada").recall, Talk(2).sentences(1))
