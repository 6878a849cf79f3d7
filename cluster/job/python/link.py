"""The job's end of the socket to the pre-step that runs beside it, and the signal by which that stops the job."""

# This runs inside `site`, so it imports only what is built in or loaded already.
import atexit
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    import socket
    from types import FrameType
else:
    import _signal as signal
    import _socket as socket

STOP = signal.SIGRTMAX - 5  # `stop_signal` in cli/beside.cpp.
launched: "dict[int, str]" = {}  # The socket of the pre-step that `launch` started, by the process that it stops.
failures: "list[int]" = []  # The status of a pre-step whose failure a thread of this process has heard of.


class Stopped(SystemExit, RuntimeError):
    """The pre-step has failed, and has said why. It is an `Exception` too, so that the client tidies up."""

    def __reduce__(self) -> "tuple[type, tuple[object, ...]]":
        """The Model Zoo sends a child's exception to its parent, and this module cannot be imported by its name."""
        return SystemExit, self.args


def connect(name: str) -> "socket.socket | None":
    """Nothing if that pre-step has ended, or runs on another machine."""
    link = socket.socket(socket.AF_UNIX)
    try:
        link.settimeout(None)
        link.connect(f"\0{name}")
        credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)  # A process, a user and a group.
        if int.from_bytes(credentials[4:8], sys.byteorder) == os.geteuid():
            return link
    except OSError:
        pass
    link.close()
    return None


def exchange(link: "socket.socket", request: bytes) -> "tuple[int, bytes] | None":
    """The pre-step's status, and the delivery if there is one. Nothing if it has died."""
    try:
        link.sendall(request, socket.MSG_NOSIGNAL)
        link.shutdown(socket.SHUT_WR)
        status, _, delivery = b"".join(iter(lambda: link.recv(1 << 16), b"")).partition(b"\n")
    except OSError:
        return None
    finally:
        link.close()
    return (int(status), delivery) if status else None


def status_of_pre_step() -> int:
    link = connect(launched[os.getpid()]) if os.getpid() in launched else None
    answer = exchange(link, b"") if link else None
    return answer[0] if answer else 0


def leave(status: int) -> None:
    """For Python's start and end, where it would take an exception for a fault, or ignore it."""
    for stream in (sys.stdout, sys.stderr):
        if stream and not stream.closed:
            stream.flush()
    os._exit(status)


def stop(_: int, frame: "FrameType | None") -> None:
    if failures:
        raise Stopped(failures.pop())
    status = status_of_pre_step()
    while status and frame:
        if frame.f_globals.get("__name__") in ("site", __name__) or frame.f_code.co_name == "_shutdown":
            leave(status)
        frame = frame.f_back
    if status:
        launched.clear()
        raise SystemExit(status)  # An `except Exception` around an import must not swallow it.


def listen_for_stop() -> bool:
    """Only the main thread can."""
    try:
        signal.signal(STOP, stop)
    except ValueError:
        return False
    return True


def wait_at_exit() -> None:
    """A flagged script that ends without asking for workers still gets its image and its record, unless it crashed."""
    if not hasattr(sys, "last_value") and (status := status_of_pre_step()):
        leave(status)


def join_launch() -> None:
    name, process, is_flagged = (os.environ.get("CSWBUILD_PRESTEP") or "- - -").split()
    if process == str(os.getpid()):
        launched[os.getpid()] = name
        if is_flagged == "1":
            atexit.register(wait_at_exit)
        listen_for_stop()
