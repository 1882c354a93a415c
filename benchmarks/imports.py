"""Time and peak memory of importing a ChatGPT export, exporting it and restoring that, each in a new process."""

import json
import resource
import tempfile
import time

from benchmarks.workload import Talk, apart, print_table
from turnkeeper import Keeper

LENGTH = 50


def write_export(path, size):
    talk = Talk(0)
    with open(path, "w") as file:
        for number in range(size // LENGTH):
            nodes = {}
            for at, said in enumerate(talk.history(LENGTH)):
                name, content = f"{number}-{at}", {"content_type": "text", "parts": [said["content"]]}
                message = {"id": name, "author": {"role": said["role"]}, "content": content}
                message["create_time"] = 1_700_000_000 + number * 3600 + at
                nodes[name] = {"id": name, "parent": f"{number}-{at - 1}" if at else None, "message": message}
            file.write(
                ("," if number else "[") + json.dumps({"id": str(number), "current_node": name, "mapping": nodes})
            )
        file.write("]")


def measure(step, stem):
    began = time.perf_counter()
    with Keeper(f"{stem}-{step == 'restore'}.db") as keeper:
        if step == "import":
            assert not keeper.user("ada").import_chats(f"{stem}.json").problems
        else:
            getattr(keeper, step)(f"{stem}.jsonl")
        keeper.settle()
    return f"{time.perf_counter() - began:.1f} / {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024}"


def row(folder, size):
    write_export(f"{folder}/{size}.json", size)
    return size, *(apart(measure, step, f"{folder}/{size}") for step in ("import", "export", "restore"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(dir=".") as folder:
        print_table(
            ("Messages", "Import: seconds / peak MB", "Export", "Restore"),
            (row(folder, size) for size in (10_000, 100_000)),
        )
