"""A request as a command for a POSIX shell."""

import re
import shlex

# JSON leaves these as they are, but a terminal would act on them, or an editor break the line.
UNSAFE_TO_PASTE = re.compile("([\x7f-\x9f\u2028\u2029]+)")


def command(url: str, body: bytes) -> str:
    """The key comes from the reader's environment.

    The body goes through printf, which is built in: a program's argument may have only 128 KB,
    and a here-document would add a newline.
    """
    return (
        f"printf '%s' {_quoted(body.decode())} |\n"
        f"  curl --no-buffer --globoff --url {_quoted(url)} \\\n"
        "  --header 'Content-Type: application/json' \\\n"
        '  --header "Authorization: Bearer $OPENAI_API_KEY" \\\n'
        "  --data-binary @-"
    )


def _quoted(text: str) -> str:
    runs = enumerate(UNSAFE_TO_PASTE.split(text))
    return "".join(_spelled(run) if index % 2 else shlex.quote(run) for index, run in runs)


def _spelled(text: str) -> str:
    octal = "".join(f"\\{byte:03o}" for byte in text.encode())
    return f"\"$(printf '{octal}')\""
