"""Extra processes that stay, and run a test when a verdict needs another opinion."""

from .peer import Invocation, Peer, PeerLostError
from .protocol import Collected, Done, Outcome, Plan, RunTest


class Helpers:
    """Each starts when first needed. Keeping them spares a large suite most start-ups."""

    def __init__(self, invocation: Invocation, plan: Plan) -> None:
        self._invocation, self._plan = invocation, plan
        self._peers: dict[int, Peer] = {}

    def run(self, number: int, order: RunTest, *, has_room: bool) -> Outcome:
        """Run a test in helper `number`. Without room for another, the rest are dismissed."""
        if number not in self._peers:
            if not has_room:
                self.close()
            peer = self._peers[number] = Peer(self._invocation)
            try:
                peer.begin(self._plan)
                peer.expect(Collected)
            except PeerLostError as error:
                self._peers.pop(number).close()
                return Outcome(order.test, "crashed", str(error))
        peer = self._peers[number]
        peer.send(order)
        outcome = peer.advance(order.test)
        assert isinstance(outcome, Outcome)
        if outcome.status in ("crashed", "interrupted"):
            self._peers.pop(number).close()
        return outcome

    def close(self, *, politely: bool = True) -> None:
        """Stop them all."""
        for peer in self._peers.values():
            peer.send(Done())
        while self._peers:
            self._peers.popitem()[1].close(politely=politely)
