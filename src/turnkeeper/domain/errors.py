"""Every error that Turnkeeper raises. Codes are stable, and messages never hold what a user wrote."""


class TurnkeeperError(Exception):
    """The root of all errors. If `retryable`, the same call may succeed later."""

    code = "turnkeeper_error"
    retryable = False


class InvalidInput(TurnkeeperError, ValueError):
    """An argument is malformed. Nothing was stored."""

    code = "invalid_input"


class LimitExceeded(InvalidInput):
    """An argument is past a stated limit. Nothing was stored."""

    code = "limit_exceeded"


class SensitiveData(InvalidInput):
    """The text has a kind of sensitive data that is never remembered, such as a credential. Nothing was stored."""

    code = "sensitive_data"


class Unauthorized(TurnkeeperError):
    """The request has no valid key."""

    code = "unauthorized"


class RateLimited(TurnkeeperError):
    """The key has made too many requests."""

    code = "rate_limited"
    retryable = True


class Overloaded(TurnkeeperError):
    """This process is running as many turns as it may, in all or for this user. Nothing was stored."""

    code = "overloaded"
    retryable = True


class Forbidden(TurnkeeperError):
    """This user or key lacks the role that the call needs."""

    code = "forbidden"


class Erased(TurnkeeperError):
    """The turn's message, conversation or user was erased. Nothing more of it is stored."""

    code = "erased"


class NotFound(TurnkeeperError, LookupError):
    """This user has no record with that id."""

    code = "not_found"


class NotConfigured(TurnkeeperError):
    """A package or credential that the chosen model or database needs is missing."""

    code = "not_configured"


class Closed(TurnkeeperError):
    """The keeper was closed, or the turn has already ended."""

    code = "closed"


class BudgetExceeded(TurnkeeperError):
    """The required parts of a prompt do not fit its token budget. Nothing was stored."""

    code = "budget_exceeded"


class IdempotencyConflict(TurnkeeperError):
    """The idempotency key was first used for a different request."""

    code = "idempotency_conflict"


class TurnOvertaken(TurnkeeperError):
    """A failed turn cannot run again, because its conversation has moved on."""

    code = "turn_overtaken"


class TurnNotCommitted(TurnkeeperError):
    """A `with chat.turn(...)` block ended without a commit, so the turn failed."""

    code = "turn_not_committed"


class TurnCancelled(TurnkeeperError):
    """The turn was cancelled, and takes no more steps."""

    code = "turn_cancelled"


class ConversationBusy(TurnkeeperError):
    """Another turn held the conversation for longer than the caller would wait."""

    code = "conversation_busy"
    retryable = True


class LeaseLost(TurnkeeperError):
    """This worker stalled and another took over. Retry with the same key for the outcome."""

    code = "lease_lost"
    retryable = True


class StreamInterrupted(TurnkeeperError):
    """The attempt behind a stream ended without a reply. Retry the turn, and read from the start."""

    code = "stream_interrupted"
    retryable = True


class ModelError(TurnkeeperError):
    """The model refused the request, or answered with something that is not a reply."""

    code = "model_error"


class ModelUnavailable(ModelError):
    """The model could not be reached, was overloaded, or broke off its reply."""

    code = "model_unavailable"
    retryable = True


class PromptTooLong(ModelError):
    """The model refused the prompt's length. Raise it from a callable to get a smaller prompt."""

    code = "prompt_too_long"


class UnreadableAnswer(ModelError):
    """The memory model's answer is not in the requested format. A retry may succeed."""

    retryable = True


class DatabaseError(TurnkeeperError):
    """The database cannot be used as it is."""

    code = "database_error"


class NotATurnkeeperDatabase(DatabaseError):
    """The file belongs to something else. It was left untouched."""

    code = "not_a_turnkeeper_database"


class SchemaTooNew(DatabaseError):
    """A newer Turnkeeper wrote this database. It was left untouched."""

    code = "schema_too_new"


class WrongKey(DatabaseError):
    """The encryption key is wrong or missing, or the database does not match it."""

    code = "wrong_key"


class DatabaseUnavailable(DatabaseError):
    """The database is unreachable, locked or out of space."""

    code = "database_unavailable"
    retryable = True


def cause_of(error: BaseException) -> str:
    """The error's code or class name. Its message is avoided, since another library's may quote a user's text."""
    return error.code if isinstance(error, TurnkeeperError) else type(error).__name__


def without_text(error: Exception) -> str:
    """What may be logged of an error. Only our own messages are sure to hold none of the user's text."""
    return str(error) if isinstance(error, TurnkeeperError) else type(error).__name__
