"""The outbox, with bulk indexing as its job."""

import os
import signal

from tests.support import scenes
from tests.support.basics import sql, together, wait_until
from tests.support.commands import PROCESSES
from turnkeeper import Job, Keeper
from turnkeeper.engine.search import indexer


def test_work_left_by_a_short_script_is_picked_up_by_the_next_process(open_keeper):
    with open_keeper(background=False, rules=False) as script:
        wanted = scenes.bulk_append(script)
        assert (script.jobs(), scenes.recalled(script)) == ([Job("default", "ada", "index", "pending", 0, None)], [])
    later = open_keeper()
    wait_until(lambda: not later.jobs())
    assert scenes.recalled(later) == [wanted]


def test_a_direct_search_does_not_wait_for_a_worker(open_keeper):
    keeper = open_keeper(background=False, rules=False)
    wanted = scenes.bulk_append(keeper)
    assert [hit.id for hit in keeper.user("ada").recall("fern")] == [wanted]


def test_several_workers_share_the_work_and_do_each_part_once(database, open_keeper):
    workers = [open_keeper(background=False, rules=False) for _ in range(3)]
    wanted = {name: scenes.bulk_append(workers[0], name) for name in ("ada", "bob")}
    together(Keeper.settle, workers)
    assert all(scenes.recalled(workers[0], name) == [id] for name, id in wanted.items())
    assert (workers[0].jobs(), sql(database, "SELECT sum(size) FROM tk_segments")) == ([], [(2 * 3001,)])


def test_a_failing_job_is_parked_without_stopping_others_and_can_be_retried(database, open_keeper, caplog):
    keeper = open_keeper(background=False, rules=False, backoff=[0.01, 0.02])
    wanted = {name: scenes.bulk_append(keeper, name) for name in ("ada", "bob")}
    damaged = "WHERE position = 500 AND owner = (SELECT owner FROM tk_owners WHERE name = 'ada')"
    sql(database, f"UPDATE tk_events SET body = substr(body, 1, 20) {damaged}")
    keeper.settle()

    assert keeper.jobs() == [Job("default", "ada", "index", "parked", 3, "DecodeError")]
    assert (scenes.recalled(keeper, "bob"), caplog.text.count("job failed")) == ([wanted["bob"]], 3)
    assert keeper.user("ada").conversation("new").send("Turns still work").text == "Reply 1"

    sql(database, f"UPDATE tk_events SET body = (SELECT body FROM tk_events WHERE position = 2 LIMIT 1) {damaged}")
    assert keeper.retry_jobs() == 1
    keeper.settle()
    assert (keeper.jobs(), scenes.recalled(keeper)) == ([], [wanted["ada"]])


def die_in_a_job(database):
    indexer.postings_of = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    Keeper(database, background=False, lease=0.5).settle()


def test_a_dead_workers_job_is_taken_over(database, open_keeper):
    keeper = open_keeper(background=False, rules=False)
    wanted = scenes.bulk_append(keeper)
    process = PROCESSES.Process(target=die_in_a_job, args=(database,))
    process.start()
    process.join()
    assert (process.exitcode, keeper.jobs()[0].attempts) == (-signal.SIGKILL, 1)
    keeper.settle()
    assert scenes.recalled(keeper) == [wanted]
