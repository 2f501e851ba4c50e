"""Chats with `afsmc serve`, a message a line, with Channel's two thinking reflexes.

afsmc serve --socket engine.sock &
python3 chat.py engine.sock
"""

import argparse
import sys
from contextlib import closing

from channel import Client, ServerError, Stop

SURE = 0.8


def show(text: str, thinking: bool) -> None:
    """Thoughts go to standard error. No control character reaches the terminal."""
    shown = "".join(letter if letter.isprintable() or letter == "\n" else " " for letter in text)
    print(shown, end="", file=sys.stderr if thinking else sys.stdout, flush=True)


def is_sure(client: Client, question: str) -> bool:
    result = client.probe(f"{question} Answer Yes or No.", ["Yes", "No"])
    print(f"[probe: {('yes', 'no')[result.index]}, {result.confidence:.2f}]", file=sys.stderr)
    return result.index == 0 and result.confidence >= SURE


def reply(client: Client, message: str) -> None:
    is_easy = is_sure(client, f'Can "{message}" be answered without any calculation?')
    burst = client.say(message, reason=not is_easy, listen=show)
    while burst.stop == Stop.ELASTIC_YIELD:
        is_enough = burst.thinking and is_sure(client, "Have you found the answer?")
        burst = client.resume(close_thought=is_enough, listen=show)
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("socket")
    parser.add_argument("--max-tokens", type=int, default=256, help="for a thought or a response")
    options = parser.parse_args()
    with closing(Client(options.socket)) as client:
        most = options.max_tokens
        client.configure(thinking_budget=most, temperature=0, max_tokens=most)
        client.set_system("You are a helpful assistant. Be brief.")
        for message in filter(None, map(str.strip, sys.stdin)):
            reply(client, message)
        topic = client.probe("In a few words, what did we talk about?", max_tokens=16)
        show(f"[topic: {topic.text}]\n", thinking=True)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ServerError) as failure:
        sys.exit(f"chat.py: {failure}")
