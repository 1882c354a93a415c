"""The rules of the layout that import-linter cannot hold."""

import ast
import re
from collections import Counter

from tests.support.basics import ROOT

PACKAGE = ROOT / "src/turnkeeper"
MODULES = sorted(PACKAGE.rglob("*.py"))


def nodes(kind, *, outside):
    for path in MODULES:
        if path.relative_to(PACKAGE).parts[0] not in outside:
            yield from ((path.name, node) for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, kind))


def test_no_folder_has_more_than_twenty_modules():
    sizes = Counter(path.parent for path in [*MODULES, *(ROOT / "tests").rglob("*.py")])
    assert sizes.most_common(1)[0][1] <= 20, sizes.most_common(1)


def test_all_sql_is_in_the_store():
    sql = re.compile(r"\b(SELECT|INSERT INTO|DELETE FROM|ORDER BY)\b|\btk_[a-z]")
    assert [name for name, node in nodes(ast.Constant, outside={"store"}) if sql.search(str(node.value))] == []


def test_front_ends_reach_no_private_attribute_of_the_api():
    private = {"_engine", "_ref", "_identity", "_worker", "_request"}
    inner = {path.name for path in PACKAGE.iterdir()} - {"cli", "server", "integrations"}
    assert [name for name, node in nodes(ast.Attribute, outside=inner) if node.attr in private] == []
