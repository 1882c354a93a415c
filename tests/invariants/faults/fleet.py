"""The worker processes, and what can be done to them."""

import json
import os
import queue
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from tests.support.basics import sql

LEASE = 1.0
# Only a file system this small is really filled. On any other, a file-size limit makes the writes fail.
SMALL_DISK = 2**30


class Fleet:
    def __init__(self, database, size):
        self.database = database
        self.reports = queue.Queue()
        self.ready = set()
        self.workers = [self._start() for _ in range(size)]

    def send(self, worker, request):
        """False if the worker has died."""
        try:
            os.write(worker.stdin.fileno(), json.dumps(request).encode() + b"\n")
        except BrokenPipeError:
            return False
        return True

    def kill(self, number):
        self.workers[number].kill()
        self.workers[number].wait()
        self.workers[number] = self._start()

    def freeze(self, number):
        self.workers[number].send_signal(signal.SIGSTOP)
        time.sleep(LEASE * 1.5)
        self.workers[number].send_signal(signal.SIGCONT)

    def fill_disk(self):
        ballast = Path(self.database).with_name("ballast")
        if shutil.disk_usage(ballast.parent).total <= SMALL_DISK:
            # With the WAL emptied, the next commit needs space that the disk does not have.
            sql(self.database, "PRAGMA wal_checkpoint(TRUNCATE)")
            with suppress(OSError), ballast.open("wb", buffering=0) as file:
                while True:
                    file.write(bytes(2**20))
            time.sleep(LEASE * 1.5)
            ballast.unlink()
            return
        for limit, pause in ((65_536, LEASE * 1.5), (resource.RLIM_INFINITY, 0)):
            for worker in self.workers:
                resource.prlimit(worker.pid, resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
            time.sleep(pause)

    def close(self):
        for worker in self.workers:
            worker.kill()
            worker.wait()

    def _start(self):
        command = [sys.executable, str(Path(__file__).with_name("worker.py")), self.database, str(LEASE)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        worker = subprocess.Popen(command, **pipes)
        threading.Thread(target=self._listen, args=(worker,), daemon=True).start()
        return worker

    def _listen(self, worker):
        for line in worker.stdout:
            self.reports.put((worker, json.loads(line)))
        self.reports.put((worker, {"died": worker.wait()}))
