"""Starts our commands as forks of a process that has loaded their libraries, which takes seconds.

A fork has its own arguments, folder, environment, streams and signals, and runs the command's own
code. Tests of what a command loads, or of its locale, start a new interpreter instead.
"""

import atexit
import contextlib
import functools
import gc
import importlib
import json
import os
import pkgutil
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from pathlib import Path

# Its address, which forks inherit so that MLflow's process is a fork too.
ADDRESS = "TEST_FORK_SERVER"
LIBRARIES = (
    *("openai", "openai._vendor.httpx_aiohttp.transport", "anthropic", "genai_prices.data"),
    *("scipy.optimize", "scipy.sparse", "openpyxl", "mlflow.store.tracking.sqlalchemy_store"),
    "mlflow.store.model_registry.sqlalchemy_store",
)
# They need PyTorch or pdfplumber, or run when imported.
NOT_LOADED = ("inference", "papers", "__main__", "apps.host", "registry_reader")


class Fork(subprocess.Popen):
    """`Popen`, for `python -m`, `python -c` and a script."""

    def __init__(self, arguments, cwd=None, env=None, encoding=None, **streams):
        self.args, self.returncode, self.encoding, self.errors = arguments, None, encoding, None
        self.text_mode, self._input, self._communication_started = bool(encoding), None, False
        self._sigint_wait_secs = 0
        sent = []
        for name, own in (("stdin", 1), ("stdout", 0), ("stderr", 0)):
            setattr(self, name, None)
            if streams.get(name) == subprocess.PIPE:
                ends = os.pipe()
                mode = "rw"[own] + "b" * (not encoding)
                setattr(self, name, os.fdopen(ends[own], mode, encoding=encoding))
                sent.append(ends[1 - own])
            else:
                sent.append(os.open(os.devnull, os.O_RDWR))
        self._line = socket.socket(socket.AF_UNIX)
        self._line.connect(os.environ[ADDRESS])
        socket.send_fds(self._line, [b"."], sent)
        for end in sent:
            os.close(end)
        asked = [list(map(str, arguments[1:])), str(cwd or Path.cwd()), dict(env or os.environ)]
        self._line.sendall(json.dumps(asked).encode() + b"\n")
        answers = self._line.makefile()
        self.pid, self._ended = int(answers.readline()), threading.Event()

        def await_end():
            with answers, self._line:
                self.returncode = int(answers.readline() or -9)
            self._ended.set()

        threading.Thread(target=await_end, daemon=True).start()

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        if not self._ended.wait(timeout):
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def __del__(self):
        pass


def fork_mlflows_process():
    from promptablate.reports.mlflow import view

    view.Popen = Fork


@contextlib.contextmanager
def server():
    """It listens at once, and answers when it has loaded everything."""
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen(64)
        os.environ[ADDRESS] = address
        command = [sys.executable, __file__, str(listener.fileno()), folder]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stdin=subprocess.PIPE) as one:
            yield
            one.kill()


def _serve(listener, folder):
    gc.disable()
    import promptablate

    for name in LIBRARIES:
        importlib.import_module(name)
    for module in pkgutil.walk_packages(promptablate.__path__, "promptablate."):
        if not any(part in module.name for part in NOT_LOADED):
            importlib.import_module(module.name)
    fork_mlflows_process()
    _share_empty_database(Path(folder))
    gc.freeze()
    gc.enable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    listener.settimeout(1)
    parent = os.getppid()
    while os.getppid() == parent:
        with contextlib.suppress(TimeoutError):
            line, _ = listener.accept()
            with line:
                if not os.fork():
                    listener.close()
                    _watch(line)


def _share_empty_database(folder):
    """MLflow takes seconds to make one. The first is made as ever, and the rest are its copies."""
    from sqlalchemy.orm import configure_mappers

    from promptablate.reports.mlflow import connect

    os.chdir(folder)
    connect.create_database()
    configure_mappers()
    empty = Path(connect.DATABASE).read_bytes()
    connect.create_database = functools.partial(Path(connect.DATABASE).write_bytes, empty)


def _watch(line):
    """Only a parent learns how a process ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _, streams, *_ = socket.recv_fds(line, 1, 3)
    arguments, folder, environment = json.loads(line.makefile().readline())
    if not (pid := os.fork()):
        line.close()
        _run(arguments, folder, environment, streams)
    for stream in streams:
        os.close(stream)
    with contextlib.suppress(OSError):
        line.sendall(b"%d\n" % pid)
        line.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _run(arguments, folder, environment, streams):
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin, sys.stdout, sys.stderr = (
        os.fdopen(number, mode, encoding="utf-8", closefd=False)
        for number, mode in enumerate("rww")
    )
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ |= environment
    signal.signal(signal.SIGINT, signal.default_int_handler)
    arguments = arguments[arguments[0] == "-P" :]
    kind, target, *sys.argv[1:] = arguments if arguments[0] in ("-m", "-c") else ["", *arguments]
    status = 0
    try:
        if kind == "-m":
            sys.path[0] = folder
            runpy.run_module(target, run_name="__main__")
        elif kind == "-c":
            exec(target, {})
        else:
            runpy.run_path(target, run_name="__main__")
    except SystemExit as exit_:
        status = exit_.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError):
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    _serve(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
