"""Renders a fact as a line of a prompt: with its dates, whom it is about, and any later statement that disputes it."""

from collections.abc import Collection, Sequence

from turnkeeper.context.blocks import Item
from turnkeeper.domain.memory import Claim, MemoryType, Method, Scope, Status
from turnkeeper.engine.prompt.retrieval_context import RetrievalContext
from turnkeeper.memory import dates, decay, eligibility
from turnkeeper.store.memories import Version

_MOST_DISPUTES = 2


class FactLines:
    def __init__(
        self,
        retrieval: RetrievalContext,
        disputes: Sequence[Version],
        relevant: Collection[str],
        shared: Collection[str],
    ) -> None:
        self._retrieval, self._disputes, self._relevant, self._shared = retrieval, disputes, relevant, shared
        self._in_history = {entry.id: entry.position for entry in retrieval.history}
        self._made: dict[str, Item] = {}

    def fact(self, version: Version) -> Item:
        if version.id not in self._made:
            self._made[version.id] = self._fact(version)
        return self._made[version.id]

    def former(self, version: Version, until: int | None) -> Item:
        label = f"no longer true, since {self._retrieval.day(until)}" if until else "no longer true"
        return Item(version.id, text_for(version.claim), label, version.position)

    def uncertain(self, version: Version) -> Item:
        speaker = f", {version.claim.subject}" if version.claim.by_rule and version.claim.subject else ""
        return Item(
            version.id, version.claim.quote or "", self._retrieval.day(version.said_at) + speaker, version.position
        )

    def _fact(self, version: Version) -> Item:
        claim, retrieval, relevant = version.claim, self._retrieval, version.id in self._relevant
        text, labels = text_for(claim), [retrieval.day(version.said_at), *self._labels(version)]
        disputes = [dispute for dispute in self._disputes if dispute.fact_id == version.fact_id][-_MOST_DISPUTES:]
        for dispute in disputes:
            private = eligibility.is_sensitive(dispute.claim) and not relevant
            quoted = "" if private else f" On {retrieval.day(dispute.said_at)} the user said: {dispute.claim.quote}"
            text += f"\nDisputed, so ask before relying on it.{quoted}"
        # A fact that a rule extracted only repeats the user's sentence. With that message's position, the assembler can
        # drop the fact while the window still shows the message.
        repeats = claim.by_rule and not disputes and not version.supersedes
        source = next(filter(None, map(self._in_history.get, claim.source_ids)), 0) if repeats else 0
        renews = relevant and not claim.vouched and retrieval.now - max(version.used, version.said_at) >= decay.DAY
        why = {
            "reason": "relevant" if relevant else "standing",
            "method": str(claim.method),
            "source_ids": claim.source_ids,
        }
        group = "always heed" if claim.standing and "now over" not in labels else claim.category
        return Item(
            version.id,
            text,
            ", ".join(labels),
            version.position,
            source,
            renews,
            provenance=why,
            local=claim.scope is Scope.SESSION,
            group="shared with the team, and not about this user" if version.id in self._shared else group,
            uncertain_ids=tuple(dispute.id for dispute in disputes),
        )

    def _labels(self, version: Version) -> list[str]:
        claim = version.claim
        days = (("since", claim.since), ("until", claim.until), ("on", claim.on))
        labels = [f"{name} {day}" for name, day in days if day and str(day) not in claim.content]
        if eligibility.status_at(version.status, claim, self._retrieval.now) is Status.EXPIRED:
            labels.append("now over")
        if claim.type is MemoryType.EPISODE:
            labels.append("episode")
        if claim.method is Method.APPLICATION:
            labels.append("from the application")
        if version.successes or version.failures:
            labels.append(f"worked {version.successes} of {version.successes + version.failures} times")
        return labels


def text_for(claim: Claim) -> str:
    return dates.annotated(eligibility.attributed(claim.subject, claim.content), claim.dates)
