import pytest

from tests.conftest import new_database
from tests.support.gateway import Gateway
from tests.support.upstream import Upstream


@pytest.fixture(scope="module")
def running(request, tmp_path_factory):
    """On SQLite, unless a module asks for `BOTH_DATABASES`. Tests keep apart by their users' ids."""
    folder = tmp_path_factory.mktemp("gateway")
    database = new_database(request, folder) if hasattr(request, "param") else str(folder / "chat.db")
    with Upstream() as upstream, Gateway(database, upstream) as gateway:
        yield gateway
        assert gateway.keeper.verify() == []


@pytest.fixture
def gateway(running):
    running.upstream.reset()
    return running


@pytest.fixture
def upstream(gateway):
    return gateway.upstream
