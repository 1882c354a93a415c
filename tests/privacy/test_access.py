"""Tenants, users, projects and orgs: who may read and write what."""

import random
import re
from contextlib import suppress

import pytest

from tests.support.basics import flat
from turnkeeper import Forbidden, InvalidInput, NotFound


def test_only_a_writer_shares_and_sharing_exposes_no_source(keeper):
    ada, bob, eve = (keeper.user(name) for name in ("ada", "bob", "eve"))
    ada.conversation("private").send("I use Postgres at work. My boss is awful.")
    own = ada.propose("The user uses Postgres", source_ids=[ada.conversation("private").messages()[0].id], confidence=1)
    ada.grant("writer", project="p")
    bob.grant("reader", project="p")
    shared = ada.share(own.id, project="p")

    assert [(m.id, m.source_ids, m.quote) for m in bob.memories()] == [(shared.id, [], None)]
    assert (bob.sources(shared.id), [hit.id for hit in bob.recall("Postgres boss")]) == ([], [shared.id])
    places = (bob, "p"), (bob, "q"), (bob, None), (eve, "p")
    seen = [who.conversation("c", project=project).preview("Postgres?").plan.memory_ids for who, project in places]
    assert seen == [[shared.id], [], [], []]
    for write in (bob.forget, bob.reject, bob.confirm, lambda _: bob.remember("x", scope="project", scope_id="p")):
        with pytest.raises(Forbidden):
            write(shared.id)
    bob.grant(None, project="p")
    assert (bob.memories(), bob.roles(), ada.roles()) == ([], {}, {("project", "p"): "writer"})


def test_a_member_of_an_org_reads_and_needs_a_grant_to_write(keeper):
    ada = keeper.user("ada", org="acme")
    with pytest.raises(Forbidden):
        ada.remember("We ship on Fridays", scope="org")
    ada.grant("writer", org="acme")
    fact = ada.remember("We ship on Fridays", scope="org")
    assert (keeper.user("bob", org="acme").memories(), keeper.user("ada").memories()) == ([fact], [])


@pytest.mark.parametrize("seed", range(3))
def test_no_sequence_of_calls_reads_across_a_boundary(keeper, seed):
    """Each text carries a token that names who may see it, and every answer is searched for tokens."""
    chance, audiences, ids, roles = random.Random(seed), {}, [], {}
    people = [(tenant, name) for tenant in ("t", "t1") for name in ("u1", "u10", "u_", "p")]

    def marked(audience):
        audiences[token := f"zq{len(audiences)}x"] = audience
        return f"I like the fern {token}"

    for _ in range(250):
        (tenant, name), org, group = chance.choice(people), chance.choice([None, "p", "u1"]), chance.choice(["p", "u1"])
        user, me, scope = keeper.user(name, tenant=tenant, org=org), (tenant, name), chance.choice(["project", "org"])
        chat, any_id = user.conversation(f"c-{group}", project=group), chance.choice(ids or ["none"])
        role = roles.get((me, scope, group))
        answers = []
        with suppress(NotFound, Forbidden, InvalidInput):
            match chance.randrange(7):
                case 0:
                    reply = chat.send(marked(me), idempotency_key=str(len(audiences)))
                    ids += [reply.id, *reply.plan.current_ids]
                case 1:
                    roles[me, scope, group] = granted = chance.choice(["reader", "writer", "writer", None])
                    user.grant(granted, **{scope: group})
                case 2:
                    audience = me if scope == "project" and not role else (tenant, scope, group)
                    ids.append(user.remember(marked(audience), scope=scope, scope_id=group).id)
                    assert audience == me or role == "writer"
                case 3:
                    answers = chat.preview("Which fern do I like?").messages, chat.recall("fern"), chat.events()
                case 4:
                    answers = user.recall("fern", limit=50), user.memories(None), user.export()
                case 5:
                    answers = chance.choice([user.message, user.versions, user.sources, user.explain, user.confirm])(
                        any_id
                    )
                case 6:
                    answers = user.remember("Cited", source_ids=[any_id]), user.sources(user.memories()[0].id)
        allowed = {me, (tenant, "org", org)} | {
            (tenant, s, g) for (who, s, g), r in roles.items() if who == me and r and s == "project"
        }
        assert {audiences[token] for token in re.findall(r"zq\d+x", flat(str(answers)))} <= allowed
    assert sum(len(audience) == 3 for audience in audiences.values()) > 5
