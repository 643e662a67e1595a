"""Extra room for a model that reasons before it answers, learnt once for all calls."""

from dataclasses import replace

from code4uie.call.model import Reply
from code4uie.parse import is_blank
from code4uie.prompt.form import Prompt

_FIRST_ROOM = 2_048


class Thinking:
    def __init__(self) -> None:
        self.room = 0
        self.most = 32_000

    def with_room(self, prompt: Prompt) -> Prompt:
        return replace(prompt, max_tokens=prompt.max_tokens + self.room) if self.room else prompt

    def expect(self) -> None:
        """The model is known to reason, so no reply need be cut off to find that out."""
        self.room = min(max(self.room, _FIRST_ROOM), self.most)

    def learn(self, reply: Reply) -> None:
        if not reply.cut_off:
            return
        has_unseen_tokens = reply.usage.output > len(reply.text.encode()) + 50
        if has_unseen_tokens or is_blank(reply.text) or "<think>" in reply.text:
            self.room = min(max(self.room, _FIRST_ROOM, 2 * reply.usage.output), self.most)

    def gives_way(self, most_before: int) -> bool:
        """After a prompt did not fit: whether there is now less room to try it with."""
        if self.room and self.most == most_before:
            self.room = self.most = self.room // 2 if self.room > 256 else 0
        return self.most < most_before
