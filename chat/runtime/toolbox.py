"""The tools of tools_app, in the loop's terms."""

from functools import partial

from chat import database
from chat.agent.state import Call, InvalidArguments, ToolSpec
from chat.agent.status import CallStatus
from chat.agent.text import Json
from chat.models import Turn
from tools_app import ToolContext, ToolError, policy
from tools_app.execution import execute


class Toolbox:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self._offers: dict[str, policy.Offer] = {}

    async def on_offer(self) -> dict[str, ToolSpec]:
        self._offers = await database.read(policy.offered, self._turn.owner_id)
        return {name: _spec(offer) for name, offer in self._offers.items()}

    async def run(self, call: Call) -> None:
        offer = self._offers[call.name]
        context = ToolContext(idempotency_key=f"{self._turn.conversation.key.hex}-{call.id}")
        outcome = await execute(offer, call.parsed or {}, context)
        call.result_cap = offer.result_cap
        call.end(CallStatus(outcome.status), outcome.text)


def _spec(offer: policy.Offer) -> ToolSpec:
    tool = offer.tool
    validate = partial(_validate, offer)
    return ToolSpec(
        tool.name, offer.description, tool.parameters, tool.side_effects, offer.asks, validate
    )


def _validate(offer: policy.Offer, arguments: Json) -> Json:
    try:
        return offer.tool.validate(arguments)
    except ToolError as error:
        raise InvalidArguments(str(error)) from error
