"""A process that imports Forebay once, and then forks a `forebay` command for each request on its standard input.

Importing takes most of a command's time, and the tests run thousands. Each is still a process of its own.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import time

import forebay
from forebay.cli import main

LONGEST_REQUEST = 2**20


def preload():
    for module in pkgutil.walk_packages(forebay.__path__, "forebay."):
        if not module.name.startswith(("forebay.__main__", "forebay.django.", "forebay.rehearsal.", "forebay.local.")):
            importlib.import_module(module.name)
    gc.freeze()


def serve(requests):
    """Returns only in a forked process, which is then to run the command."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, files, *_ = socket.recv_fds(requests, LONGEST_REQUEST, 3)
        if not request:
            sys.exit()
        if os.fork() == 0:
            report, *outputs = files
            fork_and_report(report, outputs)
            return become(outputs, **json.loads(request))
        for file in files:
            os.close(file)


def fork_and_report(report, outputs):
    """Only a parent learns an exit code, so each command has one that waits for it. It writes the id, then the code."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if (pid := os.fork()) == 0:
        os.setsid()
        os.write(report, b"%d\n" % os.getpid())
        os.close(report)
        return
    for file in outputs:
        os.close(file)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    try:
        os.write(report, b"%d\n" % code)
    finally:
        os._exit(0)


def become(outputs, command, env, cwd):
    for number, file in enumerate([os.open(os.devnull, os.O_RDONLY), *outputs]):
        os.dup2(file, number)
        os.close(file)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    time.tzset()
    sys.argv = command


if __name__ == "__main__":
    preload()
    with socket.socket(fileno=os.dup(0)) as requests:
        serve(requests)
    main(prog_name="forebay")
