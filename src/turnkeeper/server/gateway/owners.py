"""Finds whose a response or a conversation is. Its id says so, since clients ask for one without naming a user."""

from turnkeeper import Conversation, NotFound, User
from turnkeeper.api.completions import is_anonymous
from turnkeeper.protocols.responses.ids import locate
from turnkeeper.server.gateway.exchange import Exchange

_NOTHING = "There is no stored response or conversation with this id."


async def owner_of(exchange: Exchange, identity: str, named: User | None) -> User:
    """An id reaches no further than the key does, and no other user than the one who is named."""
    if (locator := locate(identity)) is None or locator.owner is None:
        raise NotFound(_NOTHING)
    return await _with_key(exchange, locator.owner, named)


async def conversation_of(exchange: Exchange, identity: str, named: User | None) -> Conversation:
    """With a user, any of their conversations' ids will do. One that was opened with none becomes the first user's."""
    responses, locator = exchange.caller.responses, locate(identity)
    if named and not locator:
        return exchange.conversation(named, identity)
    if named and locator and locator.owner == responses.key_of(named):
        owner = named
    else:
        owner = await owner_of(exchange, identity, None)
    chat = exchange.conversation(owner, identity)
    claimed_by = (await exchange.caller.items.aopened(chat)).claimed_by
    if claimed_by:
        owner = await _with_key(exchange, claimed_by, named)
        await exchange.caller.items.aopened(chat := exchange.conversation(owner, identity))
    elif named and named.id != owner.id:
        if not is_anonymous(owner.id):
            raise NotFound(_NOTHING)
        await exchange.caller.items.aclaim(chat, chat := exchange.conversation(named, identity))
    return chat


async def _with_key(exchange: Exchange, key: bytes, named: User | None) -> User:
    caller = exchange.caller
    if named is None and (found := await caller.responses.aowner(key)) and caller.key.user_id in (None, found[1]):
        named = caller.user(found[1])
    if named is None or caller.responses.key_of(named) != key:
        raise NotFound(_NOTHING)
    return named
