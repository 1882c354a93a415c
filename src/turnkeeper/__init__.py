"""Turnkeeper: the stateful backend and memory of an AI chat product."""

from turnkeeper.context.tokens import estimate_tokens
from turnkeeper.domain.errors import (
    BudgetExceeded,
    Closed,
    ConversationBusy,
    DatabaseError,
    DatabaseUnavailable,
    Erased,
    Forbidden,
    IdempotencyConflict,
    InvalidInput,
    LeaseLost,
    LimitExceeded,
    ModelError,
    ModelUnavailable,
    NotATurnkeeperDatabase,
    NotConfigured,
    NotFound,
    PromptTooLong,
    SchemaTooNew,
    SensitiveData,
    StreamInterrupted,
    TurnCancelled,
    TurnkeeperError,
    TurnNotCommitted,
    TurnOvertaken,
    WrongKey,
)
from turnkeeper.domain.memory import ExtractionCost, Memory, Status
from turnkeeper.domain.plan import Exclusion, PromptPlan, Reason
from turnkeeper.domain.records import Event, Explanation, Hit, ImportReport, Job, Message, Reply, Usage, Violation
from turnkeeper.domain.session import Handoff, State, Summary, SummaryItem
from turnkeeper.engine.conversation import Conversation, Preview
from turnkeeper.engine.keeper import Keeper
from turnkeeper.engine.stream import AsyncStream, Stream
from turnkeeper.engine.turn import Turn
from turnkeeper.engine.user import User
from turnkeeper.providers.anthropic import AnthropicModel
from turnkeeper.providers.embedders import OpenAIEmbedder
from turnkeeper.providers.openai import OpenAIModel
from turnkeeper.session.tools import FETCH_RESULT_TOOL

__all__ = [
    "FETCH_RESULT_TOOL",
    "AnthropicModel",
    "AsyncStream",
    "BudgetExceeded",
    "Closed",
    "Conversation",
    "ConversationBusy",
    "DatabaseError",
    "DatabaseUnavailable",
    "Erased",
    "Event",
    "Exclusion",
    "Explanation",
    "ExtractionCost",
    "Forbidden",
    "Handoff",
    "Hit",
    "IdempotencyConflict",
    "ImportReport",
    "InvalidInput",
    "Job",
    "Keeper",
    "LeaseLost",
    "LimitExceeded",
    "Memory",
    "Message",
    "ModelError",
    "ModelUnavailable",
    "NotATurnkeeperDatabase",
    "NotConfigured",
    "NotFound",
    "OpenAIEmbedder",
    "OpenAIModel",
    "Preview",
    "PromptPlan",
    "PromptTooLong",
    "Reason",
    "Reply",
    "SchemaTooNew",
    "SensitiveData",
    "State",
    "Status",
    "Stream",
    "StreamInterrupted",
    "Summary",
    "SummaryItem",
    "Turn",
    "TurnCancelled",
    "TurnNotCommitted",
    "TurnOvertaken",
    "TurnkeeperError",
    "Usage",
    "User",
    "Violation",
    "WrongKey",
    "estimate_tokens",
]
