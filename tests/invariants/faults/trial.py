"""Plays the clients, causes the faults, and then checks the database against what the clients were told.

The seed fixes the requests and the order of the faults. Where each fault lands is up to the scheduler.
"""

import itertools
import queue
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

from tests.invariants.faults.fleet import LEASE, Fleet
from tests.invariants.faults.worker import MEMORY, fact_for
from turnkeeper import Keeper

USERS, CHATS, IN_FLIGHT = 6, 4, 12


class Trial:
    def __init__(self, database, server=None, *, turns, seed, workers=4):
        self.database, self.server, self.turns, self.seed, self.size = database, server, turns, seed, workers
        self.chance = random.Random(seed)
        self.requests, self.tickets, self.waiting = {}, {}, []
        self.ticket_numbers = itertools.count()
        self.replies, self.charges = defaultdict(set), defaultdict(list)
        self.counts, self.problems = Counter(), []

    def run(self):
        """Stops after `turns` acknowledged turns and one fault of each kind, or when its time is up."""
        deadline = time.monotonic() + 120 + self.turns / 5
        self.fleet, enough = Fleet(self.database, self.size), threading.Event()
        try:
            with ThreadPoolExecutor(1) as thread:
                chaos = thread.submit(self._cause_faults, enough)
                try:
                    while not chaos.done() or self.tickets or self.waiting:
                        assert time.monotonic() < deadline, f"Stuck with {len(self.tickets)} requests open."
                        if len(self.replies) >= self.turns:
                            enough.set()
                        self._step(more=not chaos.done())
                finally:
                    enough.set()
                chaos.result()
        finally:
            self.fleet.close()
        self._check()
        return self

    def _cause_faults(self, enough):
        chance = random.Random(self.seed)
        while len(self.fleet.ready) < self.size and not enough.wait(0.05):
            pass
        while True:
            for fault in chance.sample(["kill", "kill", "kill", "freeze", "freeze", "outage"], 6):
                time.sleep(chance.uniform(0.2, 1.5))
                if fault != "outage":
                    getattr(self.fleet, fault)(chance.randrange(self.size))
                elif self.server:
                    self.server.crash()
                    self.server.start()
                else:
                    self.fleet.fill_disk()
                self.counts[f"fault: {fault}"] += 1
            if enough.is_set():
                return

    def _step(self, *, more):
        if more and len(self.tickets) + len(self.waiting) < IN_FLIGHT:
            key = f"k{len(self.requests)}"
            chance = random.Random(f"{self.seed} {key}")
            place = {"user": f"u{chance.randrange(USERS)}", "chat": f"c{chance.randrange(CHATS)}"}
            self.requests[key] = {"key": key, "how": chance.choice(["send", "stream", "turn"]), **place}
            self.waiting += [(0, key)] * chance.choice([1, 1, 1, 2, 3])
        for due, key in list(self.waiting):
            if due <= time.monotonic() and self._dispatch(key):
                self.waiting.remove((due, key))
        try:
            full = not more or len(self.tickets) + len(self.waiting) >= IN_FLIGHT
            self._hear(*self.fleet.reports.get(block=full, timeout=0.02))
        except queue.Empty:
            return

    def _dispatch(self, key):
        if not (ready := [worker for worker in self.fleet.workers if worker in self.fleet.ready]):
            return False
        worker, ticket = self.chance.choice(ready), next(self.ticket_numbers)
        if sent := self.fleet.send(
            worker, {**self.requests[key], "ticket": ticket, "seed": self.seed * 10**7 + ticket}
        ):
            self.tickets[ticket] = worker, key
            self.counts["requests sent"] += 1
        return sent

    def _hear(self, worker, report):
        match report:
            case {"ready": _}:
                self.fleet.ready.add(worker)
            case {"died": status}:
                self.fleet.ready.discard(worker)
                self.problems += [f"A worker exited by itself with {status}"] * (status != -signal.SIGKILL)
                for ticket in [ticket for ticket, (holder, _) in self.tickets.items() if holder is worker]:
                    self.waiting.append((0, self.tickets.pop(ticket)[1]))
                    self.counts["retried: worker killed"] += 1
            case {"broken": problem}:
                self.problems.append(problem)
            case {"key": key, "charge": remote_key}:
                self.charges[key].append(remote_key)
            case {"ticket": ticket, "reply": reply}:
                self.replies[self.tickets.pop(ticket)[1]].add(tuple(reply))
            case {"ticket": ticket, "error": code, "retryable": True}:
                self.waiting.append((time.monotonic() + 0.02, self.tickets.pop(ticket)[1]))
                self.counts[f"retried: {code}"] += 1
            case {"ticket": ticket, "error": code}:
                self.problems += [f"{self.tickets[ticket][1]} got {code}"] * (code != "turn_overtaken")
                self.counts[f"refused: {code}"] += 1
                del self.tickets[ticket]

    def _check(self):
        stored = {}
        with Keeper(self.database, model=lambda _: "Still here", wait=LEASE * 5, **MEMORY) as keeper:
            keeper.settle()
            for user, name in itertools.product(range(USERS), range(CHATS)):
                chat = keeper.user(f"u{user}").conversation(f"c{name}")
                self._check_conversation(chat, stored)
                chat.send("Is this conversation stuck?")
            self.problems += keeper.verify()
            self._check_memories(keeper)
        for key, told in self.replies.items():
            if told != {stored.get(key)}:
                self.problems.append(f"{key} was acknowledged as {told}, but the log has {stored.get(key)}")
        self.problems += [f"{key} was answered, and yet refused" for key in stored.keys() - self.replies.keys()]
        self.problems += [
            f"{key} was charged under two keys" for key, keys in self.charges.items() if len(set(keys)) > 1
        ]
        self.counts["turns acknowledged"] = len(self.replies)
        self.counts["effects repeated under the same key"] = sum(len(keys) - 1 for keys in self.charges.values())

    def _check_memories(self, keeper):
        """Each acknowledged question must have become exactly one fact."""
        found = Counter(each.content for user in range(USERS) for each in keeper.user(f"u{user}").memories(None))
        self.problems += [f"{key} made {n} facts" for key in self.replies if (n := found[fact_for(key)]) != 1]
        self.problems += [f"A job was left {job.status}" for job in keeper.jobs() if job.status == "parked"]
        self.counts["facts extracted"] = found.total()

    def _check_conversation(self, chat, stored):
        messages, events = chat.messages(), chat.events()
        self.problems += [f"{text} is stored twice" for text, n in Counter(m.text for m in messages).items() if n > 1]
        answers = [(before, reply) for before, reply in itertools.pairwise(messages) if reply.role == "assistant"]
        for before, reply in answers:
            key = reply.text.split()[2].rstrip(".")
            if before.text != f"Question {key}." or key in stored:
                self.problems.append(f"{key} has a second reply, or one that does not follow its question")
            stored[key] = reply.id, reply.text
        records = Counter((event.kind, event.turn_id) for event in events if event.kind in ("usage", "once"))
        if max(records.values(), default=1) > 1 or sum(kind == "usage" for kind, _ in records) != len(answers):
            self.problems.append(f"{chat.id} does not have exactly one charge for each reply")
