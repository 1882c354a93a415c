"""What a silent model costs a real server: 1,000 streams that hang, and then many waves of streams that end."""

import argparse
import asyncio
import json
import resource
import tempfile
import threading
import time
from types import SimpleNamespace

import psutil

from benchmarks.workload import print_table, timed
from tests.support.serving import KEY, Served


def chunk(text, finish=None):
    data = json.dumps({"choices": [{"index": 0, "delta": {"content": text}, "finish_reason": finish}]})
    return f"data: {data}\n\n".encode()


async def provider(reader, writer):
    """Says one word to "Hang" and then nothing, and a few words to anything else."""
    head = (await reader.readuntil(b"\r\n\r\n")).lower()
    body = json.loads(await reader.readexactly(int(head.partition(b"content-length:")[2].split()[0])))
    writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\nconnection: close\r\n\r\n" + chunk("Hello"))
    if body["messages"][-1]["content"] == "Hang":
        await reader.read(1)
    else:
        await asyncio.sleep(0.2)
        writer.write(chunk(" there") + chunk(".", "stop"))
    writer.close()


async def stream(port, user, conversation, text, until):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    body = json.dumps({"content": text, "stream": True})
    writer.write(
        f"POST /v1/users/{user}/conversations/{conversation}/turns HTTP/1.1\r\nhost: x\r\n"
        f"authorization: Bearer {KEY}\r\ncontent-type: application/json\r\n"
        f"content-length: {len(body)}\r\n\r\n{body}".encode()
    )
    await reader.readuntil(until)
    return writer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--streams", type=int, default=1000)
    parser.add_argument("--waves", type=int, default=50)
    arguments, loop = parser.parse_args(), asyncio.new_event_loop()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    threading.Thread(target=loop.run_forever, daemon=True).start()

    def run(work):
        return asyncio.run_coroutine_threadsafe(work, loop).result()

    async def at_once(users, conversation, text, until):
        return await asyncio.gather(*(stream(port, f"u{user}", conversation, text, until) for user in users))

    def hang_up(writers):
        for writer in writers:
            loop.call_soon_threadsafe(writer.close)

    mock = run(asyncio.start_server(provider, "127.0.0.1", 0, backlog=4096))
    upstream = SimpleNamespace(url=f"http://127.0.0.1:{mock.sockets[0].getsockname()[1]}/v1")
    with tempfile.TemporaryDirectory() as folder, Served(f"{folder}/chat.db", upstream) as served:
        port, server, sizes = int(served.url.rpartition(":")[2]), psutil.Process(served.process.pid), []
        for wave in range(arguments.waves):
            # Half of the readers leave after the first word.
            hang_up(run(at_once(range(40), f"w{wave}", "Hi", b"Hello")))
            hang_up(run(at_once(range(40, 80), f"w{wave}", "Hi", b"event: reply")))
            sizes.append(server.memory_info().rss >> 20)
        marks = sorted({0, *range(9, arguments.waves, 10)})
        print_table(("After wave", *(str(at + 1) for at in marks)), [("MB", *(sizes[at] for at in marks))])

        time.sleep(6)
        before, rows = server.num_threads(), []
        readers = [
            writer
            for first in range(0, arguments.streams, 100)
            for writer in run(at_once(range(first, first + 100), "silent", "Hang", b"Hello"))
        ]
        for name in ("Readers waiting", "Readers gone"):
            time.sleep(6)
            share = server.cpu_percent(15)
            threads = server.num_threads() - before
            answered = timed(lambda: hang_up(run(at_once([0], "new", "Hi", b"Hello"))))
            rows.append((name, len(readers), threads, f"{share:.1f}%", f"{answered:.0f}"))
            hang_up(readers)
        print_table(("", "Silent streams", "More threads", "Of a core", "A new turn's first word, ms"), rows)
        served.process.terminate()
        print(f"SIGTERM ended the server in {timed(served.process.wait) / 1000:.0f} s.")


if __name__ == "__main__":
    main()
