"""The job that a migration queues when this release finds more words in a text than the last one did."""

from collections.abc import Callable

from turnkeeper.domain.memory import Status
from turnkeeper.engine.search import indexer, memory_index
from turnkeeper.engine.search.runtime import SearchRuntime
from turnkeeper.store import memories
from turnkeeper.store.owners import Identity
from turnkeeper.store.transaction import Tx

JOB = "reindex"


def run(runtime: SearchRuntime, identity: Identity, finish: Callable[[Tx, bool], None]) -> None:
    """Until it has run, the old index serves. A long history is then indexed in steps, by the usual job."""

    def reindex(tx: Tx) -> None:
        finish(tx, False)
        for version in memories.everything(tx, [Status.ACTIVE.value, Status.UNCERTAIN.value]):
            memory_index.make_findable(tx, version)
        indexer.start_over(runtime, tx, None)

    runtime.db.long_write(identity, reindex, existing=True)
