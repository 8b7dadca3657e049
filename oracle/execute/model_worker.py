"""The fork in which a user's model is loaded."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from oracle.errors import OracleError
from oracle.execute.pool import Pool
from oracle.execute.process import Fork, WorkerDied, answered
from oracle.worker import messages


@dataclass(frozen=True)
class ModelWorker:
    pool: Pool
    # For temporary files.
    folder: str
    timeout: float
    # The modules that read the model.
    readers: tuple[str, ...] = ()

    def request(self, request: messages.ModelRequest) -> Any:
        with _deaths_as_errors():
            return answered(self._fork.request(request, self.timeout))

    def submit(self, request: messages.ModelRequest) -> Callable[[], Any]:
        """It works beside the other forks. The result waits for its reply."""
        with _deaths_as_errors():
            collect = self._fork.submit(request, self.timeout)
        return _deaths_as_errors()(lambda: answered(collect()))

    @property
    def _fork(self) -> Fork:
        return [*map(self.pool.model, self.readers)][-1]


@contextmanager
def _deaths_as_errors() -> Iterator[None]:
    try:
        yield
    except WorkerDied as death:
        raise OracleError(f"the source framework gave no reference: {death}") from None
