"""Extra room for a model that reasons before it answers, learnt once for all calls."""

from dataclasses import replace

from code4uie.call.model import Reply
from code4uie.parse import is_blank
from code4uie.prompt.form import Prompt

_FIRST_ROOM = 2_048
MOST_ROOM = 32_000


class Thinking:
    def __init__(self) -> None:
        self.room = 0

    def with_room(self, prompt: Prompt, most: int = MOST_ROOM) -> Prompt:
        return replace(prompt, max_tokens=prompt.max_tokens + min(self.room, most)) if self.room else prompt

    def expect(self) -> None:
        """The model is known to reason, so no reply need be cut off to find that out."""
        self.room = max(self.room, _FIRST_ROOM)

    def learn(self, reply: Reply) -> None:
        if not reply.cut_off:
            return
        has_unseen_tokens = reply.usage.output > len(reply.text.encode()) + 50
        if has_unseen_tokens or is_blank(reply.text) or "<think>" in reply.text:
            self.room = min(max(self.room, _FIRST_ROOM, 2 * reply.usage.output), MOST_ROOM)
