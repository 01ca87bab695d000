"""The time of each compiler pass."""

from types import SimpleNamespace


class Recorder:
    def __init__(self):
        self.events = []

    def add(self, name, ms):
        self.events.append(SimpleNamespace(name=name, ms=ms, self_ns=0, is_closed=True))

    def finalize(self):
        for event in self.events:
            event.self_ns = round(event.ms * 1e6)


RECORDER = Recorder()
