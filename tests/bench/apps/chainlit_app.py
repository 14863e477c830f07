"""A minimal Chainlit agent with sign-in, tool steps, and history in SQLite."""

import json
import os
import sqlite3

import chainlit as cl
import tool_loop
from chainlit.data.sql_alchemy import SQLAlchemyDataLayer

COLUMNS = {
    "users": "identifier createdAt metadata",
    "threads": "createdAt name userId userIdentifier tags metadata",
    "steps": "name type threadId parentId streaming waitForAnswer isError metadata tags input "
    "output createdAt command modes start end generation showInput language defaultOpen "
    "autoCollapse",
    "elements": "threadId type url chainlitKey name display objectKey size page language forId "
    "mime props autoPlay playerConfig",
    "feedbacks": "forId threadId value comment",
}

db = sqlite3.connect("chainlit.db")
db.execute("PRAGMA journal_mode=WAL")
for table, names in COLUMNS.items():
    columns = ", ".join(f'"{name}"' for name in names.split())
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} (id TEXT PRIMARY KEY, {columns})")
db.execute("CREATE INDEX IF NOT EXISTS steps_thread ON steps (threadId)")
db.close()


@cl.data_layer
def data_layer():
    return SQLAlchemyDataLayer("sqlite+aiosqlite:///chainlit.db", connect_args={"timeout": 30})


@cl.password_auth_callback
async def sign_in(username, password):
    return cl.User(identifier=username) if password == os.environ["BENCH_PASSWORD"] else None


@cl.on_chat_resume
async def resume(thread):
    """Chainlit restores the messages itself, once this hook exists."""


async def run_tool(arguments):
    async with cl.Step(name="calculate", type="tool") as step:
        step.input = arguments
        step.output = result = tool_loop.calculate(**json.loads(arguments))
    return result


@cl.on_message
async def reply(message):
    answer = None
    async for text in tool_loop.turn(cl.chat_context.to_openai(), run_tool):
        answer = answer or cl.Message(content="")
        await answer.stream_token(text)
    await answer.send()
