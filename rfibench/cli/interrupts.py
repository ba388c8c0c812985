"""Making Ctrl-C end a command, wherever it strikes."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

RETRY_AFTER_S = 0.02


def _follows_an_interrupt(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, KeyboardInterrupt) or _follows_an_interrupt(error.__context__))


@contextmanager
def raised_interrupts() -> Iterator[None]:
    """Where Ctrl-C would end the process at once, it raises `KeyboardInterrupt`, so that work in hand is tidied."""
    if signal.getsignal(signal.SIGINT) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """An import can wrap a `KeyboardInterrupt` in another error, and a finaliser or a callback from C drops it."""
    usual_hook, retries = sys.unraisablehook, list[threading.Timer]()

    def retry(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            retries.append(threading.Timer(RETRY_AFTER_S, _thread.interrupt_main))
            retries[-1].start()
        else:
            usual_hook(dropped)

    sys.unraisablehook = retry
    try:
        yield
    except Exception as error:
        if retries or _follows_an_interrupt(error):
            raise KeyboardInterrupt from None
        raise
    finally:
        sys.unraisablehook = usual_hook
        for timer in retries:
            timer.cancel()
