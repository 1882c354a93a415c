"""Turns on a throwaway PostgreSQL server: by worker processes, by users, and in round trips."""

import multiprocessing
import os
import random
import socket
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import psycopg

from benchmarks.workload import Talk, p50_p99, print_table, timed
from tests.support import postgres
from turnkeeper import Keeper

SECONDS = 10
HISTORY = 6


def add_users(url, numbers):
    talk = Talk(numbers.start)
    with Keeper(url) as keeper:
        for number in numbers:
            keeper.user(f"user{number}").conversation("main").append(talk.history(HISTORY))


def converse(url, users, seed, start=0.0, turns=None):
    """Turns for random users, one after another, for `SECONDS` from `start` or for a number of `turns`."""
    talk, chance, times = Talk(seed), random.Random(seed), []
    with Keeper(url, model=talk.answer) as keeper:
        time.sleep(max(start - time.time(), 0))
        while len(times) < turns if turns else time.time() < start + SECONDS:
            chat = keeper.user(f"user{chance.randrange(users)}").conversation("main")
            times.append(timed(chat.send, talk.question(), idempotency_key=os.urandom(8).hex()))
    return times


def by_workers(url, processes):
    add_users(url, range(5000))
    for count in (1, 2, 4):
        start = time.time() + 3
        runs = [processes.submit(converse, url, 5000, seed, start) for seed in range(count)]
        times = [each for run in runs for each in run.result()]
        yield count, round(len(times) / SECONDS), p50_p99(times)


def by_users(url, processes):
    have = 0
    for users in (100, 10_000, 100_000):
        list(processes.map(add_users, [url] * 2, [range(have + half, users, 2) for half in (0, 1)]))
        have = users
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute("CHECKPOINT")
        # Few turns, so that even 100 users' histories stay about as short as 100,000 users'.
        yield users, p50_p99(converse(url, users, users, turns=300)[1:])


class Wire:
    """A relay on loopback that counts how often the client speaks after the server has."""

    def __init__(self, port):
        self.trips, self._upstream = 0, port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client, server, last = (
                self._listener.accept()[0],
                socket.create_connection(("127.0.0.1", self._upstream)),
                [None],
            )
            for source, target in ((client, server), (server, client)):
                threading.Thread(target=self._pass, args=(source, target, source is client, last), daemon=True).start()

    def _pass(self, source, target, from_client, last):
        with suppress(OSError):
            while data := source.recv(2**20):
                self.trips += from_client and last[0] is not True
                last[0] = from_client
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


def round_trips(server):
    wire, talk = Wire(server.port), Talk()
    url = postgres.new_schema(server.url).replace(f":{server.port}/", f":{wire.port}/")
    for name, recall, facts in (("recall=False", False, 0), ("default", True, 0), ("with memories", True, 20)):
        with Keeper(url, model=talk.answer, recall=recall, background=False) as keeper:
            user = keeper.user(name)
            for _ in range(facts):
                user.remember(talk.sentences(1))
            chat = user.conversation("main")
            chat.append(talk.history(1000))
            keeper.settle()
            chat.send(talk.question())
            before = wire.trips
            for number in range(20):
                chat.send(talk.question(), idempotency_key=str(number))
            yield name, f"{(wire.trips - before) / 20:.1f}"


if __name__ == "__main__":
    with postgres.Server() as server, ProcessPoolExecutor(4, multiprocessing.get_context("spawn")) as pool:
        print_table(("Turn", "Round trips"), round_trips(server))
        print_table(("Workers", "Turns a second", "p50 / p99, ms"), by_workers(postgres.new_schema(server.url), pool))
        print_table(("Users", "Turn p50 / p99, ms"), by_users(postgres.new_schema(server.url), pool))
