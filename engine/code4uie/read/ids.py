"""Give each document an id of its own."""

from hashlib import blake2b

from code4uie.read.limits import DuplicateId
from code4uie.store.counter import NameCounter


class Ids(NameCounter):
    def typed(self, name: str) -> str:
        if self.count(name) > 1:
            raise DuplicateId(f"duplicate id {name!r}; ids must differ (--id-column names another column)")
        return name

    def made_from(self, text: str) -> str:
        name = blake2b(text.encode(), digest_size=8).hexdigest()
        while (repeat := self.count(name)) > 1:
            if self.count(repeated := f"{name}-{repeat}") == 1:
                return repeated
        return name
