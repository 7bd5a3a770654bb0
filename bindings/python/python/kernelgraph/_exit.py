"""Ends the programs that are dropped, and those that are left when Python exits, without losing a host task."""

import atexit
import os
import sys
import threading
import weakref
from contextlib import suppress
from dataclasses import dataclass, field

from . import _native
from ._errors import Error


@dataclass(eq=False)
class Lifetime:
    """What must outlive a `Program` until its runs have ended."""

    program: _native.Program
    has_tasks: bool
    process: int = field(default_factory=os.getpid)
    has_raised: bool = False
    """Whether the caller has been given an error since the last run was queued."""

    def follow(self, owner: object) -> None:
        _living.add(self)
        weakref.finalize(owner, self._dropped).atexit = False

    def _dropped(self) -> None:
        if self.process != os.getpid():
            return
        if self.has_tasks:
            # The collector may be running on the very thread that the tasks need.
            with suppress(RuntimeError):
                threading.Thread(target=self.end, daemon=True).start()
        else:
            with suppress(Error):
                self.program.cancel()
            _living.discard(self)

    def end(self, *, cancel: bool = False) -> None:
        """Waits for the runs that have host tasks, cancels others, and closes it. It prints an error that nobody saw."""
        try:
            if cancel or not self.has_tasks:
                self.program.cancel()
            self.program.finish().wait()
        except Error as error:
            if error.kind == "task" and not self.has_raised:
                print(f"kernelgraph: a run failed, and nothing waited for it: {error}", file=sys.stderr)
        except KeyboardInterrupt:
            self.program.cancel()
            raise
        finally:
            self.program.close()
            _living.discard(self)


_living: set[Lifetime] = set()


@atexit.register
def _end_all() -> None:
    """After Ctrl-C, host tasks are cancelled too."""
    cancel, living = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt), _living.copy()
    # A forked child has none of the threads that this would wait for.
    if any(it.process != os.getpid() for it in living):
        return
    for it in living:
        try:
            it.end(cancel=cancel)
        except KeyboardInterrupt:
            cancel = True
    _native.stop_tasks()
