"""Research, code and review: three agents that share only handoffs.

The model is scripted, so this runs with no key: python examples/agents.py
"""

from turnkeeper import Keeper
from turnkeeper.testing import ScriptedModel, tool_call

model = ScriptedModel(
    tool_call("read_docs", {"page": "limits"}),
    "There is a rate limit. I expect that retries are free, but the page does not say.",
    "I wrote client.py, with a token bucket.",
    "The bucket matches the limit. Check the cost of retries before release.",
)

with Keeper(":memory:", model=model) as keeper:
    team = keeper.user("team")
    research, code, review = (
        team.conversation(name, project="client", agent=name) for name in ("research", "code", "review")
    )

    (call,) = research.send("Find the API's limits.").tool_calls
    page = "Limits. The API allows 100 requests per minute. Contact sales for more."
    found = research.send([{"role": "tool", "tool_call_id": call["id"], "content": page}])
    findings = research.handoff(
        code,
        facts=[
            {"content": "The API allows 100 requests per minute", "source_ids": found.plan.current_ids},
            # Only the agent says so, and so it arrives as an uncertainty.
            {"content": "Retries are free", "source_ids": [found.id]},
        ],
    )

    code.send("Write the client.")
    code.handoff(
        review, facts=findings.facts + findings.uncertainties, artefacts=["client.py"], issues=["No tests yet"]
    )

    print(review.send("Review the client.").text, "\n\nThe reviewer's prompt:\n")
    print(*(message["content"] for message in model.prompts[-1]), sep="\n")
