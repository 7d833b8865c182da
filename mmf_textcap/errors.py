"""The error that users can act on, and how commands show it."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Bad input or a bad setting. The message names the file, the record and the remedy."""


def check_name(kind: str, name: object, known: Collection[str]) -> None:
    if name not in known:
        raise InputError(f"There is no {kind} {name}. Known: {', '.join(sorted(known))}.")


@contextmanager
def exit_on_input_error() -> Iterator[None]:
    """End the command with one message and status 1, in place of a traceback."""
    try:
        yield
    except InputError as error:
        # torch puts a data worker's traceback in front of the worker's message.
        sys.exit(f"error: {str(error).rpartition('InputError: ')[2].strip()}")
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:  # the reader has enough, as `head` does
        sys.exit(141)
    except OSError as error:
        if error.filename is None:
            raise
        sys.exit(f"error: {error.filename}: {error.strerror}. Check the path and its permissions.")
    finally:
        try:
            sys.stdout.flush()
        except BrokenPipeError:  # or else Python's own last flush would complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
