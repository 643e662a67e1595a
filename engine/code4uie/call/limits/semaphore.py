"""A semaphore at which requests take turns, so that a small one never queues behind a big one."""

import asyncio
from collections import OrderedDict, deque

from code4uie.call.requester import Requester


class FairSemaphore:
    def __init__(self, size: int) -> None:
        self.size = size
        self.taken = 0
        self._queues: OrderedDict[Requester, deque[asyncio.Future[None]]] = OrderedDict()

    async def acquire(self, requester: Requester, *, urgent: bool = False) -> None:
        """An urgent call goes before its own requester's others."""
        if self._take(requester):
            return
        waiter = asyncio.get_running_loop().create_future()
        queue = self._queues.setdefault(requester, deque())
        (queue.appendleft if urgent else queue.append)(waiter)
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled():  # Its turn had just come.
                self.release(requester)
            raise

    def release(self, requester: Requester) -> None:
        self.taken -= 1
        self._admit()

    def _take(self, requester: Requester) -> bool:
        has_room = self.taken < self.size
        self.taken += has_room
        return has_room

    def _admit(self) -> None:
        while self._queues:
            requester, queue = next(iter(self._queues.items()))
            if not queue[0].cancelled():
                if not self._take(requester):
                    return
                queue[0].set_result(None)
            queue.popleft()
            self._queues.move_to_end(requester)
            if not queue:
                del self._queues[requester]
