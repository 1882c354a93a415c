"""Opens the database that a path or URL names."""

import os
import re
from importlib.util import find_spec

from turnkeeper.domain.errors import InvalidInput, NotConfigured
from turnkeeper.store.database import Database
from turnkeeper.store.dialects.sqlite import SqliteDatabase

_URL = re.compile(r"postgres(?:ql)?://")
# A stray space, or an unescaped slash in the password, which libpq would then read as a port and quote in an error.
_BROKEN_URL = re.compile(r"\s|^\w+://[^/:]*:[^/]*/[^?]*@")
_PASSWORD = r"(?i:password|passwd|pwd)\s*="
# One of libpq's settings. Errors may quote any value but a password's, so no other may have swallowed one.
_SETTING = (
    r"(?:ssl)?password\s*=\s*(?:'(?:\\.|[^\\'])*+'|(?:\\.|\S)*+)"
    rf"|[a-z_]+\s*=\s*(?:'(?:\\.|(?!{_PASSWORD})[^\\'])*+'|(?:\\.|(?!{_PASSWORD})[^\s;])*+)"
)
_SETTINGS = re.compile(rf"\s*(?:(?>{_SETTING})(?:\s+|\Z))+")
# What tells settings from a path such as user=ada/chat.db: a password, or a keyword that says where to connect.
_CONNECTS = re.compile(
    rf"{_PASSWORD}|(?:^|\s)(?:host|hostaddr|dbname|service)\s*=\s*+"
    r"(?:['/]|[^\s/\\]*+(?<!\.db)(?<!\.sqlite)(?<!\.sqlite3)(?!\S))"
)
_FOREIGN = re.compile(
    rf"""://|{_PASSWORD}
    |^\W*(?:jdbc|postgres(?:ql)?):  # JDBC's, or a URL that pathlib left with one slash
    |^[\w.-]{{2,}}:[^/\\]*@  # a URL without its scheme
    |^[\w ]+=[^;]*;[\w ]+=  # ADO.NET's and ODBC's""",
    re.IGNORECASE | re.VERBOSE,
)


def open_database(location: str | os.PathLike[str], *, create: bool, stall: float) -> Database:
    if not isinstance(location, str | os.PathLike) or not (name := os.fspath(location)).strip():
        raise InvalidInput("The database must be a file's path or a postgresql:// URL.")
    database: Database
    if _is_postgres(name):
        if not (find_spec("psycopg") and find_spec("psycopg_pool")):
            raise NotConfigured("PostgreSQL's driver is not installed. Install Turnkeeper with its [postgres] extra.")
        from turnkeeper.store.dialects.postgres import PostgresDatabase

        database = PostgresDatabase(name, stall=stall)
    else:
        database = SqliteDatabase(name, create=create)
    try:
        database.migrate()
    except BaseException:
        database.close()
        raise
    return database


def _is_postgres(name: str) -> bool:
    """False for a file's path. Any other connection string is refused, and never quoted, as it may hold a password."""
    if _URL.match(name):
        if _BROKEN_URL.search(name):
            raise InvalidInput("The PostgreSQL URL is malformed. Remove spaces, and percent-encode special characters.")
        return True
    if _SETTINGS.fullmatch(name) and _CONNECTS.search(name):
        return True
    if _FOREIGN.search(name):
        raise InvalidInput(
            "This form of URL or connection string is not supported. Give a file's path, a URL that starts with "
            'postgresql:// (in lower case, with no spaces), or libpq\'s keywords, as in "host=HOST dbname=NAME".'
        )
    return False
