"""The tool loop that a Chainlit user writes by hand, on the openai package."""

import math

from openai import AsyncOpenAI

client = AsyncOpenAI(api_key="unused")
PARAMETERS = {"type": "object", "properties": {"expression": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "calculate", "parameters": PARAMETERS}}]


def calculate(expression):
    """Work out a sum of products of whole numbers."""
    return str(sum(math.prod(map(int, term.split("*"))) for term in expression.split("+")))


async def turn(messages, run_tool):
    """Yield text as it streams."""
    while True:
        calls, text = {}, []
        stream = await client.chat.completions.create(
            model="paced", messages=messages, tools=TOOLS, stream=True
        )
        async for chunk in stream:
            if not chunk.choices:
                continue
            delta = chunk.choices[0].delta
            for part in delta.tool_calls or ():
                function = {"name": part.function.name, "arguments": ""}
                new = {"id": part.id, "type": "function", "function": function}
                call = calls.setdefault(part.index, new)
                call["function"]["arguments"] += part.function.arguments or ""
            if delta.content:
                text.append(delta.content)
                yield delta.content
        messages.append({"role": "assistant", "content": "".join(text)})
        if not calls:
            return
        messages[-1]["tool_calls"] = list(calls.values())
        for call in calls.values():
            result = await run_tool(call["function"]["arguments"])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
