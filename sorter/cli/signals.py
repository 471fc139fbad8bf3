"""Signals to a run: the usual ones end it in good order; USR1 pauses it and USR2 starts it."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from sorter.machine import Machine
from sorter.supervision.supervisor import Supervisor


@contextmanager
def obeying_signals(machine: Machine, supervisor: Supervisor | None) -> Iterator[None]:
    actions = {signal.SIGINT: machine.stop, signal.SIGTERM: machine.stop}
    if supervisor:
        actions |= {signal.SIGUSR1: supervisor.pause, signal.SIGUSR2: supervisor.resume}
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # a dropped login must park too, unless under nohup
            actions[signal.SIGHUP] = machine.stop
    before = {number: signal.signal(number, lambda got, _: actions[signal.Signals(got)]()) for number in actions}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
