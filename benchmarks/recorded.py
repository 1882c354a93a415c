"""The options with which a benchmark takes its memory model: live, replayed, or to be answered later."""

import sys

from turnkeeper.providers.choose import model_for
from turnkeeper.testing.evaluation.recording import RecordedModel, Recording


def add_options(parser):
    parser.add_argument("--memory-model", help="openai:NAME or anthropic:NAME.")
    parser.add_argument("--answers", help="Recorded answers, as for turnkeeper eval.")
    parser.add_argument("--requests", help="Write the requests that have no answer here.")


class Models:
    def __init__(self, arguments):
        self.given = bool(arguments.memory_model or arguments.answers or arguments.requests)
        self.recording = Recording(arguments.answers)
        self._live, self._requests = model_for(arguments.memory_model), arguments.requests

    def new(self, life):
        return RecordedModel(self.recording, self._live, life=life, purpose="memory") if self.given else None

    def stop_if_unanswered(self):
        if self._requests:
            self.recording.write_unanswered(self._requests)
        if self.recording.unanswered:
            print(f"Requests with no answer yet: {len(self.recording.unanswered)}", file=sys.stderr)
            sys.exit(3)
