"""Making Ctrl-C end a command, wherever it strikes."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

RETRY_AFTER_S = 0.02


@contextmanager
def plain_interrupts() -> Iterator[None]:
    """Where Ctrl-C would end the process at once, it raises `KeyboardInterrupt`, so that work in hand is tidied.

    An import or a library can turn that into another error, and a finaliser or a callback from C drops it.
    """
    if signal.getsignal(signal.SIGINT) is not signal.SIG_DFL:
        yield
        return
    usual_hook, retries, pressed = sys.unraisablehook, list[threading.Timer](), False

    def interrupt(*_: object) -> None:
        nonlocal pressed
        pressed = True
        raise KeyboardInterrupt

    def retry(dropped: "sys.UnraisableHookArgs") -> None:
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            retries.append(threading.Timer(RETRY_AFTER_S, _thread.interrupt_main))
            retries[-1].start()
        else:
            usual_hook(dropped)

    sys.unraisablehook = retry
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    except Exception:
        if pressed:
            raise KeyboardInterrupt from None
        raise
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        sys.unraisablehook = usual_hook
        for timer in retries:
            timer.cancel()
