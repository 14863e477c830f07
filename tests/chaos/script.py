"""What people ask and what the model replies. A question spells out its turn's steps."""

import itertools
import re

from tests.support.model import call, results, says

MOVES = ["look", "look", "pay", "pay", "wire", "repeat"]
BLOCKS = ["{} ", "**{}** ", "{}\n\n", "- {}\n", "- `{}`\n\n", "{} ", "{}\n\n```\n", "{}\n```\n\n"]
ANSWER_WORDS = 24
AGAIN = "Once more."


def question(number, rng):
    moves = rng.sample(MOVES, rng.randint(0, 3))  # A second "repeat" could trip the loop's guard.
    return " ".join([f"q{number}", rng.choice(["insist", "insist", "accept"]), *moves])


def respond(request):
    """It depends on the request alone, so a step that is sent again gets the same reply."""
    messages = request["messages"]
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    name, temper, *moves = messages[asked]["content"].split()
    replies = [message for message in messages[asked:] if message["role"] == "assistant"]
    done = sum(reply["content"] != AGAIN for reply in replies)
    if temper == "insist" and replies and "may have taken effect" in results(request)[-1]:
        return says(AGAIN, *calls_for(name, moves, done - 1))
    if done < len(moves):
        return says(*words(5), *calls_for(name, moves, done))
    return says(*words(ANSWER_WORDS))


def calls_for(name, moves, index):
    if moves[index] == "look":
        return [call("calculate", expression=f"{index} + {term}") for term in (1, 2)]
    if moves[index] == "repeat":  # An effect that has already happened, if there is one.
        return [call("pay", effect=f"{name}-{moves.index('pay') if 'pay' in moves else 'x'}")]
    return [call(moves[index], effect=f"{name}-{index}")]


def words(count):
    """Numbered, so that a gap or a repeat shows in any part of the text."""
    for number, block in zip(range(count), itertools.cycle(BLOCKS)):
        yield from (block.format(f"w{number}."), 0.04)


def numbers(text):
    return [int(number) for number in re.findall(r"w(\d+)\.", text)]
