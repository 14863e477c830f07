from tools_app import ToolContext
from tools_app.execution import execute
from tools_app.policy import offer


async def call(function, key="key-1", /, **arguments):
    return await execute(offer(function.tool), arguments, ToolContext(key))
