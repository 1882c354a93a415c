"""Benchmarks beside other libraries. Importing this first keeps them from reporting home or reaching a real model."""

import os
import tempfile

_home = tempfile.TemporaryDirectory()
os.environ |= {
    "MEM0_DIR": _home.name,
    "MEM0_TELEMETRY": "False",
    "ANONYMIZED_TELEMETRY": "False",
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OPENAI_API_KEY": "mock",
    "OPENAI_BASE_URL": "http://127.0.0.1:9/v1",
}
