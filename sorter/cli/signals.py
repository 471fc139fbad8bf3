"""Signals to a run: the usual ones end it in good order; USR1 pauses it and USR2 starts it."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sorter.supervision.supervisor import Supervisor


@contextmanager
def obeying_signals(stop: Callable[[], None], supervisor: Supervisor | None = None) -> Iterator[None]:
    def ignore() -> None:
        """Left to their default, these two would kill the process with its flaps as they were."""

    pause, resume = (supervisor.pause, supervisor.resume) if supervisor else (ignore, ignore)
    named = {"SIGINT": stop, "SIGTERM": stop, "SIGHUP": stop, "SIGUSR1": pause, "SIGUSR2": resume}
    actions = {getattr(signal, name): action for name, action in named.items() if hasattr(signal, name)}
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # under nohup
        del actions[signal.SIGHUP]
    before = {number: signal.signal(number, lambda got, _: actions[got]()) for number in actions}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
