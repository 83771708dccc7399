"""Connection to a Dask cluster that the user has started."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
lazy import asyncio
lazy from concurrent.futures import ThreadPoolExecutor

lazy from distributed import Client, Security
lazy from distributed.comm import connect

from decisionplane.exceptions import InputError

_TIMEOUT_SECONDS = 5
_MAX_PORT = 65_535
_ADDRESS_PATTERN = re.compile(r"((tcp|tls|wss?)://)?(\[[0-9a-fA-F:.]+\]|[\w.-]+):(?P<port>\d{1,5})")


@contextmanager
def connect_to_scheduler(address: str | None) -> Iterator[None]:
    """Make the scheduler at `address` Dask's default within the context. If `address` is None, do nothing."""
    if address is None:
        yield
        return
    match = _ADDRESS_PATTERN.fullmatch(address)
    if not match or not 1 <= int(match["port"]) <= _MAX_PORT:
        raise InputError(
            f"scheduler must be an address such as tcp://HOST:8786; got '{address}'.", parameter="scheduler"
        )
    try:
        client_class = Client  # Resolves the lazy import.
    except ImportError as error:
        raise InputError(
            'scheduler needs Dask: in the clone, run pip install ".[dask]".', parameter="scheduler"
        ) from error
    try:
        _check_handshake(address)
        client = client_class(address, timeout=_TIMEOUT_SECONDS)
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with 'dask scheduler', and give the address it prints.",
            parameter="scheduler",
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_TIMEOUT_SECONDS)
        except TimeoutError as error:
            raise InputError(f"The scheduler has no workers. Start some with: dask worker {address}") from error
        yield


def _check_handshake(address: str) -> None:
    """Open and close a connection to `address`, and raise `TimeoutError` after `_TIMEOUT_SECONDS`.

    A `Client` would block indefinitely on a port that accepts the connection and never responds.
    """

    async def open_and_close() -> None:
        connection_arguments = Security().get_connection_args("client")
        pending_connection = connect(address, timeout=2 * _TIMEOUT_SECONDS, **connection_arguments)
        connection = await asyncio.wait_for(pending_connection, _TIMEOUT_SECONDS)
        await connection.close()

    # The calling thread may already run an event loop, as in a notebook.
    with ThreadPoolExecutor(1) as executor:
        executor.submit(asyncio.run, open_and_close()).result()
