"""Call functions in a Python 3.14 worker process, for the peers that have no build for Python 3.15.

`make peers` creates the worker's environment; DECISIONPLANE_PEER_PYTHON selects another interpreter.
A benchmark uses `call_in_worker`, which starts this file as a script. The called functions take their own timings,
so process start, imports and data transfer are not charged to the peer. The worker persists between calls, so that
the peer's thread and process pools stay warm.
"""

import atexit
import os
import pickle
import pkgutil
import subprocess
import sys
from functools import cache
from pathlib import Path

INTERPRETER_VARIABLE = "DECISIONPLANE_PEER_PYTHON"
DEFAULT_INTERPRETER = Path(__file__).resolve().parents[1] / ".venv" / "peers" / "bin" / "python"
SETUP_HINT = f"Run `make peers`, or set {INTERPRETER_VARIABLE} to a Python 3.14 with the dependency group `peers`."


def find_peer_interpreter():
    """Return the path of the worker's interpreter, or exit with instructions if it does not exist."""
    interpreter = Path(os.environ.get(INTERPRETER_VARIABLE) or DEFAULT_INTERPRETER).absolute()
    if not interpreter.is_file():
        sys.exit(f"The peer environment is missing: there is no interpreter at {interpreter}. {SETUP_HINT}")
    return interpreter


def call_in_worker(function_name, *arguments, **keywords):
    """Return the worker's result for `function_name`, given as "module:function".

    The arguments and the result are pickled, so they must be built-in or NumPy values.
    """
    worker = start_worker()
    try:
        send_message((function_name, arguments, keywords), worker.stdin)
        return pickle.load(worker.stdout)
    except BrokenPipeError, EOFError:
        sys.exit(f"The peer worker exited with status {worker.wait()} in {function_name}.")


@cache
def start_worker():
    worker = subprocess.Popen([find_peer_interpreter(), __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    atexit.register(worker.communicate)  # Closes the worker's input and waits for it to exit.
    return worker


def send_message(message, stream):
    # Protocol 4 gives the receiver arrays that own their memory, as if it had created them.
    pickle.dump(message, stream, protocol=4)
    stream.flush()


def main():
    """Serve requests from standard input until it is closed."""
    # Reserve the pipe for results: anything that a peer prints goes to standard error.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    requests = sys.stdin.buffer
    while requests.peek():
        try:
            function_name, arguments, keywords = pickle.load(requests)
            function = pkgutil.resolve_name(function_name)
        except ImportError as error:
            sys.exit(f"The peer environment of {sys.executable} is incomplete: {error}. {SETUP_HINT}")
        send_message(function(*arguments, **keywords), results)


if __name__ == "__main__":
    main()
