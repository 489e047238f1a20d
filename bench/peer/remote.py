"""An object in a process of its own, so that its crash or hang costs nothing else."""

import multiprocessing
import pkgutil
import traceback
from multiprocessing.connection import Connection
from typing import Any

from peer.program import Failure


def serve(pipe: Connection, class_name: str, arguments: tuple[object, ...]) -> None:
    instance = None
    try:
        while True:
            method, method_arguments = pipe.recv()
            instance = instance or pkgutil.resolve_name(class_name)(*arguments)
            pipe.send(getattr(instance, method)(*method_arguments))
    except (EOFError, KeyboardInterrupt):
        pass
    except Failure as failure:
        pipe.send(failure)
    except Exception as error:
        traceback.print_exc()
        pipe.send(Failure(f"{type(error).__name__}: {error}".strip().partition("\n")[0]))


class Remote:
    """The class is given by name, as `module:Class`, so that only the child imports PyTorch."""

    def __init__(self, class_name: str, *arguments: object, timeout: float) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, childs_pipe = context.Pipe()
        self.process = context.Process(target=serve, args=(childs_pipe, class_name, arguments))
        self.timeout = timeout
        self.process.start()
        childs_pipe.close()

    def call(self, method: str, *arguments: object) -> Any:
        """The first call constructs the object. After a Failure, close it."""
        try:
            self.pipe.send((method, arguments))
            if not self.pipe.poll(self.timeout):
                raise Failure(f"{method} took over {self.timeout:g} s (--timeout)")
            answer = self.pipe.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            raise Failure(f"died with status {self.process.exitcode} during {method}") from None
        if isinstance(answer, Failure):
            raise answer
        return answer

    def close(self) -> None:
        self.process.kill()
        self.process.join()
