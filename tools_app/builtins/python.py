"""Python in the Monty sandbox, which reaches nothing but what `_Files` hands it."""

import ast
import asyncio
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from tools_app.definition import Documents, ToolContext, ToolError, tool

if TYPE_CHECKING:
    from pydantic_monty import ResourceLimits

MAX_SECONDS = 10.0
MAX_CODE = 50_000
MAX_SLEEP = 5.0
MAX_MEMORY = 256_000_000
MAX_OUTPUT = 200_000
AT_ONCE = 4
_SHOWN_ON_ERROR = 2_000


@tool(side_effects=False)
async def run_python(code: str, context: ToolContext) -> str:
    """Run a program in a Python 3.14 subset: no yield, del, network, numpy or pandas. Has math, \
re, json, csv, datetime, statistics, collections, itertools. open(name) reads an attachment."""
    import pydantic_monty as monty

    # Not in the schema, where servers that turn it into a grammar may reject so large a bound.
    if len(code) > MAX_CODE:
        raise ToolError(f"The code is longer than {MAX_CODE:,} characters.")
    output = _Output()
    limits: ResourceLimits = {
        "max_feed_duration_secs": MAX_SECONDS,
        "max_total_sleep_secs": MAX_SLEEP,
        "max_memory": MAX_MEMORY,
    }
    try:
        # A process for each call costs a few milliseconds, and leaves none idle or shared.
        async with (
            _slots(asyncio.get_running_loop()),
            monty.AsyncMonty(max_processes=1) as pool,
            pool.checkout(limits=limits) as session,
            output.brake,
        ):
            await session.feed_run(
                _printing_its_value(code), print_callback=output, os=_Files(context.documents)
            )
    except (monty.MontyRuntimeError, monty.MontySyntaxError) as error:
        lines = [f"Line {frame.line}: " for frame in error.traceback()]
        raise _failure("".join(lines[-1:]) + error.display("type-msg"), output.text) from None
    except TimeoutError:
        pass  # The brake. A program may also end between its last print and the brake.
    except monty.MontyCrashedError as error:
        cause = "time" if error.timed_out else "memory or stack"
        raise _failure(f"The program ran out of {cause}.", output.text) from None
    if len(output.text) > MAX_OUTPUT:
        raise _failure(f"The program printed more than {MAX_OUTPUT:,} characters.", output.text)
    return output.text or "The program printed nothing. Use print() to see a value."


@lru_cache(maxsize=8)
def _slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    return asyncio.Semaphore(AT_ONCE)


def _printing_its_value(code: str) -> str:
    """Print a final expression inside the sandbox, where the limits hold.

    Handed to us as an object, a small list that holds itself twice, 50 levels deep, would have a
    repr that fills the server's memory.
    """
    try:
        last = ast.parse(code).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        last = None  # Monty says what is wrong, or knows a newer syntax than we do.
    if not isinstance(last, ast.Expr):
        return f"{code}\n\npass"
    lines = code.encode().splitlines(keepends=True)
    start = sum(map(len, lines[: last.lineno - 1])) + last.col_offset
    before, after = code.encode()[:start].decode(), code.encode()[start:].decode()
    return f"{before}_ = {after}\nif _ is not None: print(_)"


def _failure(problem: str, printed: str) -> ToolError:
    message = problem[:_SHOWN_ON_ERROR]
    if printed:
        message += f"\nIts output ended with:\n{printed[-_SHOWN_ON_ERROR:]}"
    return ToolError(message)


class _Output:
    """Stops a flood at once. Monty's own collector lets the program run on to its time limit."""

    def __init__(self) -> None:
        self.text = ""
        self.brake = asyncio.timeout(None)

    def __call__(self, stream: str, text: str) -> None:
        if len(self.text) <= MAX_OUTPUT:
            self.text += text[: MAX_OUTPUT + 1]
            if len(self.text) > MAX_OUTPUT:
                self.brake.reschedule(0)


class _Files:
    """Answers the sandbox's system calls: documents are read-only files, loaded when read."""

    def __init__(self, documents: Documents) -> None:
        self._documents = documents
        self._names = [*documents.attachments, *documents.results]

    def __call__(self, *, name: str, args: tuple[Any, ...], **rest: Any) -> Any:
        from pydantic_monty import NOT_HANDLED, MontyFileHandle

        file = str(args[0]).lstrip("/") if args else ""
        match name:
            case "Path.exists" | "Path.is_file":
                return file in self._names
            case "Path.iterdir" if not file:
                return [args[0] / known for known in self._names]
            case "open" | "Path.read_text" | "Path.read_bytes":
                if name == "open" and args[1] not in ("r", "rb"):
                    raise PermissionError("Files cannot be written. Print the result instead.")
                if file not in self._names:
                    known = ", ".join(self._names) or "none"
                    raise FileNotFoundError(f"No attachment is named {file!r}. There are: {known}.")
                if name == "open":
                    return MontyFileHandle(str(args[0]), args[1])
                return self._read(file, binary=name == "Path.read_bytes")
        return NOT_HANDLED

    async def _read(self, file: str, *, binary: bool) -> str | bytes:
        try:
            text = await self._documents.text(file)
        except ToolError as error:
            raise OSError(str(error)) from None
        return text.encode() if binary else text
