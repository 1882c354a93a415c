"""`turnkeeper chat`."""

import io
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from turnkeeper import Conversation, InvalidInput, Keeper, LimitExceeded, TurnkeeperError, User
from turnkeeper.cli import options
from turnkeeper.cli.memories import note_unread, show_memories
from turnkeeper.cli.output import complain, say, say_table
from turnkeeper.cli.plans import show_plan
from turnkeeper.domain.inputs import MAX_TEXT_BYTES

_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL | re.IGNORECASE)
_KEYED = re.compile(r"([^\s=]+)\s+=\s+(.+)", re.DOTALL)
_HELP = [
    ("/remember [KEY =] FACT", "Remember a fact. A later fact with the same KEY replaces it."),
    ("/memories [all]", "List what is remembered, or every version."),
    ("/forget ID|KEY", "Forget a fact and its earlier versions."),
    ("/plan", "Show what the last reply saw, and why."),
    ("/new [ID]", "Start another conversation."),
    ("/quit", "Leave. Start a message with // to send a leading slash."),
]


def chat(
    db: options.Database = options.DEFAULT_DATABASE,
    user: options.UserId = options.DEFAULT_NAME,
    conversation: options.ConversationId = None,
    model: options.Model = None,
    memory_model: options.MemoryModel = None,
    embedder: options.Embedder = None,
    system: options.System = None,
    budget: options.Budget = 8000,
    tenant: options.Tenant = options.DEFAULT_NAME,
) -> None:
    """Chat, and be remembered next time. Piped input is read as one message per line."""
    with options.keeper(
        db,
        model=model or None,
        memory_model=options.memory_model(memory_model),
        embedder=embedder or None,
        system=system,
        budget=budget,
    ) as keeper:
        options.note_if_forgetful(keeper)
        owner = keeper.user(user, tenant=tenant)
        recent = owner.conversations() if conversation is None else [owner.conversation(conversation)]
        session = _Session(keeper, owner, recent[0] if recent else owner.new_conversation())
        if sys.stdin.isatty():
            session.interact()
        else:
            session.run_piped()


class _Session:
    def __init__(self, keeper: Keeper, user: User, conversation: Conversation) -> None:
        self._keeper = keeper
        self._user = user
        self._chat = conversation
        self._leaving = False
        self._commands: dict[str, Callable[[str], None]] = {
            "remember": self._remember,
            "memories": self._memories,
            "forget": self._forget,
            "plan": lambda _: show_plan(self._user, self._chat.plan()),
            "new": self._new,
            "help": lambda _: say_table(_HELP),
            "quit": self._quit,
            "exit": self._quit,
        }

    def interact(self) -> None:
        with suppress(ImportError):  # Line editing, on the platforms that have it.
            import readline  # noqa: F401
        say(f"Chatting as {self._user.id} in {self._chat.id}. /help lists commands; Ctrl-C stops a reply.")
        while not self._leaving:
            try:
                line = input("> ")
            except EOFError, KeyboardInterrupt:
                return say()
            try:
                self._handle(line)
            except KeyboardInterrupt:
                say("[stopped]")
            except TurnkeeperError as error:
                complain(error)
        return None

    def run_piped(self) -> None:
        """Stops at the first error, since each later line would be answered without it."""
        for number, line in _piped_lines():
            try:
                self._handle(line)
            except TurnkeeperError as error:
                raise type(error)(f"Line {number}: {error}") from error
            if self._leaving:
                break

    def _handle(self, line: str) -> None:
        line = line.strip()
        if command := _COMMAND.fullmatch(line):
            if (run := self._commands.get(command[1].lower())) is None:
                raise InvalidInput(f"There is no command /{command[1]}. /help lists them; // sends a leading slash.")
            run(command[2] or "")
        elif line:
            self._send(line[1:] if line.startswith("//") else line)

    def _send(self, text: str) -> None:
        stream = self._chat.stream(text)
        try:
            for piece in stream:
                say(piece, end="")
        except KeyboardInterrupt:
            self._chat.cancel()
            raise
        finally:
            if stream.offset:
                say()

    def _remember(self, text: str) -> None:
        keyed = _KEYED.fullmatch(text)
        # The key is part of the fact: "Busan" by itself would tell the model nothing.
        memory = self._user.remember(f"{keyed[1]}: {keyed[2]}", key=keyed[1]) if keyed else self._user.remember(text)
        say(f"Remembered as {memory.id}" + (f", replacing {memory.supersedes}." if memory.supersedes else "."))

    def _memories(self, which: str) -> None:
        note_unread(self._keeper, self._user)
        show_memories(self._user.memories(None if which == "all" else which or "active"))

    def _forget(self, name: str) -> None:
        if not name:
            raise InvalidInput("Say which fact to forget, by its id or key. /memories lists them.")
        named = (memory.id for memory in self._user.memories() if name in (memory.key, memory.content))
        self._user.forget(next(named, name))
        say("Forgotten.")

    def _new(self, name: str) -> None:
        self._chat = self._user.conversation(name) if name else self._user.new_conversation()
        say(f"Now in {self._chat.id}.")

    def _quit(self, _: str) -> None:
        self._leaving = True


def _piped_lines() -> Iterator[tuple[int, str]]:
    text = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(iter(lambda: text.readline(MAX_TEXT_BYTES + 2), ""), 1):
        if len(line) > MAX_TEXT_BYTES + 1:
            raise LimitExceeded(f"Line {number} is over the limit of 1 MB of text. Split it or send less.")
        if re.search(r"[\udc80-\udcff]", line):
            raise InvalidInput(f"Line {number} is not UTF-8 text. Save the input as UTF-8 and pipe it again.")
        yield number, line
