"""Child processes that never outlive the command that started them."""

import gc
import os
import subprocess
import sys
import threading
import time

_STOP_SECONDS = 20


def python_module(module: str, *arguments: object) -> list[str]:
    """The command that runs a module. No file in the user's folder can stand in for a library."""
    return [sys.executable, "-P", "-m", module, *map(str, arguments)]


def stop_process(process: "subprocess.Popen[bytes]") -> None:
    """Ask a process to end, and kill it if it does not."""
    process.terminate()
    try:
        process.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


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
