"""Child processes that never outlive the command that started them."""

import os
import threading
import time

import psutil


def exit_with_parent(parent: int) -> None:
    """Call this in the child. It also covers a parent that was killed outright."""
    direct_parent = os.getppid()

    def watch() -> None:
        while os.getppid() == direct_parent and psutil.pid_exists(parent):
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
