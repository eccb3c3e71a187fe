"""Child processes that never outlive the command that started them."""

import gc
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from typing import Any

_STOP_SECONDS = 20


def shell_word(text: str) -> str:
    """The text, quoted if need be for a command that the user is to type."""
    return subprocess.list2cmdline([text]) if sys.platform == "win32" else shlex.quote(text)


def start_module(module: str, *arguments: object, **options: Any) -> "subprocess.Popen[bytes]":
    """Run a module in a child that Ctrl-C does not reach: its parent decides when it stops."""
    if sys.platform == "win32":
        options["creationflags"] = subprocess.CREATE_NEW_PROCESS_GROUP
    # With -P, no file in the user's folder can stand in for a library.
    command = [sys.executable, "-P", "-m", module, *map(str, arguments)]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True, **options)


def stop_process(process: "subprocess.Popen[bytes]") -> None:
    """Ask a process to end, and kill it if it does not."""
    if process.stdin is not None:
        with suppress(OSError):
            process.stdin.close()
    if process.stdin is None or sys.platform != "win32":
        process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def accept_stop() -> None:
    """Receive `stop_process` as SIGTERM. Windows cannot send that, so the end of input says it."""
    if sys.platform == "win32":
        # While a thread waits on standard input itself, loading a DLL can hang.
        pipe = os.dup(0)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

        def wait() -> None:
            os.read(pipe, 1)
            signal.raise_signal(signal.SIGTERM)

        threading.Thread(target=wait, daemon=True).start()


def collect_rarely() -> None:
    """Collect garbage less often, since imports allocate a million objects that all live on."""
    gc.set_threshold(100_000)


def exit_with_parent(parent: int) -> None:
    """End this process when `parent` ends, even if that is killed outright."""
    import psutil

    direct_parent = os.getppid()

    def watch() -> None:
        while os.getppid() == direct_parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
