"""A method made ready for one split: from row numbers to predictions."""

import sys

import torch
from torch import Tensor

from fastfsl.data import Episodes, Features
from fastfsl.methods import Method, Support
from fastfsl.methods.protocol import FusedMethod
from fastfsl.methods.transductive import Transductive
from fastfsl.methods.transforming import transformed
from fastfsl.ops import checks, native
from fastfsl.ops.philox import Purpose, Stream, philox
from fastfsl.ops.readout import Outputs, Rows

WORK_PER_THREAD = 1e10  # multiplications in a chunk: a fraction of a second
_GPU_AS_THREADS = 64  # some 3,500 PSDC episodes a chunk: a dozen for each block
_UNFUSED_BYTES = 32 << 20


class Predictor:
    def __init__(
        self,
        method: Method,
        features: Features,
        base: Features | None,
        device: torch.device,
        backend: str,
        support: Features | None = None,
    ) -> None:
        self.method = method
        self._fused = (
            method if isinstance(method, FusedMethod) and not _overridden(method) else None
        )
        if backend == "native" and self._fused is None:
            raise _written_in_torch(method)
        if self._fused is None and backend in native.BACKENDS:
            backend = "torch"
        self._target = native.choose(backend, device)
        self._wish = backend if self._target else "torch"
        self.backend = f"native-{self._target.name}" if self._target else f"torch-{device.type}"
        try:
            self.state = method.prepare(None if base is None else base.to(device))
            self._bank = transformed(method, self.state, features.to(device).x)
            if support is not None:
                pool = transformed(method, self.state, support.to(device).x)
                self._bank = torch.cat([self._bank, pool])
        except torch.cuda.OutOfMemoryError as error:
            raise MemoryError(
                f"{device} has no memory for the features. Free some, or use device='cpu'."
            ) from error
        self._pool_start = len(features)  # in the bank
        self._most_episodes = sys.maxsize

    def backend_for(self, episodes: Episodes) -> str:
        """What really runs: some methods have no work for the kernels at some sizes."""
        size = episodes.way * episodes.shot, episodes.query.shape[1], self._bank.shape[1]
        if self._fused is None or self._fused.uses_kernels(*size, self._wish):
            return self.backend
        if self._wish == "native":
            raise _written_in_torch(self.method)
        return f"torch-{self._bank.device.type}"

    def chunk_size(self, episodes: Episodes) -> int:
        """How many episodes to predict at once. It bounds memory, and paces progress."""
        rows, queries = episodes.way * episodes.shot, episodes.query.shape[1]
        width = self._bank.shape[1]
        threads = torch.get_num_threads() if self._bank.is_cpu else _GPU_AS_THREADS
        if self._fused is None:
            size = _UNFUSED_BYTES * (1 if self._bank.is_cpu else 16)
            return max(1, size // (4 * width * (rows + queries)))
        each = WORK_PER_THREAD / self._fused.work(episodes.way, rows, queries, width)
        return threads * max(2, int(each if self._target else each / 4))

    def predict(self, episodes: Episodes, part: slice, seed: int) -> Tensor:
        """Positions along `way`, int16 [E, n] on the CPU, for the episodes in `part`. A chunk
        that the device has no memory for is halved, from then on."""
        predictions = episodes.query.new_empty(episodes.query[part].shape, dtype=torch.int16)
        done = 0
        while done < len(predictions):
            count = min(self._most_episodes, len(predictions) - done)
            some = slice(part.start + done, part.start + done + count)
            try:
                predictions[done : done + count] = self._predict(episodes, some, seed)
                done += count
            except torch.cuda.OutOfMemoryError as error:
                if count == 1:
                    raise MemoryError(
                        f"{self._bank.device} has no memory for even one episode of "
                        f"{self.method.name}. Free some, or use device='cpu'."
                    ) from error
                self._most_episodes = (count + 1) // 2
        return predictions

    def _predict(self, episodes: Episodes, part: slice, seed: int) -> Tensor:
        bank, way = self._bank, episodes.way
        rows = episodes.support[part].flatten(1).to(bank.device)
        support = Support(
            bank,
            rows + self._pool_start if episodes.separate else rows,
            torch.arange(way, device=bank.device).repeat_interleave(episodes.shot),
            way,
            seed,
            part.start,
            self._wish,
        )
        query = Rows(bank, episodes.query[part].to(bank.device))
        predictions = torch.empty_like(query.index, dtype=torch.int16)
        if self._fused:
            self._fused.solve(
                self.state, support, Outputs(bank, query.index, predictions=predictions)
            )
            return predictions
        # Given episodes may list their queries class by class, which a method must not see.
        numbers = torch.arange(part.start, part.stop, device=bank.device)[:, None]
        places = torch.arange(query.index.shape[1], device=bank.device)
        keys = philox(places, places[0], numbers, Stream(seed, Purpose.QUERY_ORDER), None)
        order = keys[..., 0].argsort(dim=1, stable=True)
        scores = self.method.scores(self.state, support, Rows(bank, query.index.gather(1, order)).x)
        if scores.shape != (*order.shape, way):
            raise ValueError(
                f"{self.method.name} gave scores of shape {list(scores.shape)}, not "
                f"[E, queries, way] = {[*order.shape, way]}."
            )
        if scores.isnan().any():
            episode = part.start + checks.first_position(scores.isnan())[0]
            raise ValueError(f"{self.method.name} gave a score of NaN in episode {episode}.")
        return predictions.scatter_(1, order, scores.argmax(2).short())


def _overridden(method: FusedMethod) -> bool:
    """A subclass that brings its own fit or scores must be asked, not bypassed."""
    usual = Transductive if isinstance(method, Transductive) else FusedMethod
    return type(method).fit is not usual.fit or type(method).scores is not usual.scores


def _written_in_torch(method: Method) -> ValueError:
    return ValueError(f"{method.describe()} is written in torch, so it needs backend='auto'.")
