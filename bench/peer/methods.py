"""One training step of SGD, DARE and CLUE, and the evaluation of a batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, ParamSpec, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from peer import losses
from peer.data import Batch, Domain, Reservoir, crop_and_flip
from peer.network import Network, Passes
from peer.workload import Row, Workload

P = ParamSpec("P")
T = TypeVar("T")


def compiled(function: Callable[P, T], row: Row) -> Callable[P, T]:
    if not row.compiled:
        return function
    mode = "max-autotune-no-cudagraphs" if row.mode == "autotune" else "default"
    return torch.compile(function, fullgraph=True, dynamic=False, mode=mode)


# holdfast's options of the same names. Speed does not depend on them; a small rate keeps a run on noise finite.
@dataclass(frozen=True)
class SgdOptions:
    lr: float = 0.001
    momentum: float = 0.0


@dataclass(frozen=True)
class DareOptions(SgdOptions):
    alpha: float = 0.5
    beta: float = 0.1
    supcon_weight: float = 0.08
    supcon_temperature: float = 0.99
    divergence_weight: float = 0.1
    adaptation_weight: float = 1.0


@dataclass(frozen=True)
class ClueOptions(SgdOptions):
    momentum: float = 0.9
    lambda_net: float = 1.0
    lambda_data: float = 0.1
    temperature: float = 2.0


class Encoded(NamedTuple):
    features: Tensor  # of every pass, the current batch's first
    batch: Batch
    targets: tuple[Tensor, ...] = ()  # whatever else the method's loss needs


class Sgd:
    """Cross-entropy alone, and the frame of a step for the other methods.

    A step is two compiled regions, `encode` and `loss`, so that DARE's stages share the large one.
    """

    options = SgdOptions()

    def __init__(self, work: Workload, row: Row, *, augment: bool) -> None:
        self.work, self.row, self.augment = work, row, augment
        self.network = Network(work, row)
        self.scaler = torch.amp.GradScaler(torch.device(work.device).type, enabled=row.fp16)
        self.domain_index = -1
        self.trains_encoder = True
        self.run_encode, self.run_loss = compiled(self.encode, row), compiled(self.loss, row)

    def learning_rate(self) -> float:
        return self.options.lr

    def begin_domain(self, samples: Batch) -> None:
        self.domain_index += 1
        self.domain = Domain(samples, self.work.batch_size)
        parameters, momentum = list(self.network.parameters()), self.options.momentum
        self.optimizer = torch.optim.SGD(parameters, self.learning_rate(), momentum, fused=self.row.tuned or None)
        if momentum:  # Fused SGD leaves these uninitialised if the loss scaler skips its first step.
            for parameter in parameters:
                self.optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)

    def end_domain(self) -> None:
        pass

    def skip_domain(self, samples: Batch) -> None:
        """Leaves the memory and teacher that training on `samples` would, without the training."""
        self.begin_domain(samples)
        self.end_domain()

    def enter(self, stage: str, *, may_offer: bool = True) -> None:
        """Selects what the next steps do."""

    def inputs(self, images: Tensor) -> Tensor:
        return self.network.inputs(crop_and_flip(images) if self.augment else images)

    def encode(self) -> Encoded:
        batch = self.domain.next_batch()
        return Encoded(self.network.features(self.inputs(batch.images), (len(batch.labels),)), batch)

    def loss(self, encoded: Encoded) -> Tensor:
        return F.cross_entropy(self.network.fc(encoded.features), encoded.batch.labels)

    def step(self) -> Tensor:
        # Not requires_grad: torch.compile does not notice when only that changes, and would reuse the wrong graph.
        with torch.set_grad_enabled(self.trains_encoder):
            encoded = self.run_encode()
        loss = self.run_loss(encoded)
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return loss.detach() if self.row.tuned else loss.detach().cpu()


class Dare(Sgd):
    """Jeeveswaran, Arani and Zonooz, ICML 2024."""

    options: DareOptions = DareOptions()

    def __init__(self, work: Workload, row: Row, *, augment: bool) -> None:
        super().__init__(work, row, augment=augment)
        assert work.buffer_size and work.replay_batch_size
        self.memory = Reservoir(work, work.buffer_size)
        self.replay_batch_size = work.replay_batch_size

    def learning_rate(self) -> float:
        return self.options.lr / (10 if self.work.published and self.domain_index > 0 else 1)

    def skip_domain(self, samples: Batch) -> None:
        super().skip_domain(samples)
        self.memory.offer(samples, torch.randn(len(samples.labels), 2, self.work.classes, device=self.work.device))

    def enter(self, stage: str, *, may_offer: bool = True) -> None:
        published = self.work.published
        self.stage = stage
        self.offers = may_offer and (stage == "refinement" or not published)
        self.trains_encoder = stage != "divergence" or published
        self.network.fc.requires_grad_(stage != "adaptation")
        self.network.fc2.requires_grad_(stage == "refinement" or (stage == "divergence" and not published))

    def replay_passes(self) -> Passes:
        draws = 2 if self.work.published else min(self.domain_index, 1)
        return (min(self.replay_batch_size, self.memory.filled),) * draws if self.memory.filled else ()

    def encode(self) -> Encoded:
        passes = self.replay_passes()
        if not passes:
            return super().encode()
        batch = self.domain.next_batch()
        replay, stored = self.memory.draw(len(passes), passes[0])
        x = self.inputs(torch.cat([batch.images, replay.images]))
        return Encoded(self.network.features(x, (len(batch.labels), *passes)), batch, (replay.labels, stored))

    def loss(self, encoded: Encoded) -> Tensor:
        features, batch, targets = encoded
        rows = len(batch.labels)
        z = torch.stack([self.network.fc(features), self.network.fc2(features)], dim=1)
        loss = self.stage_loss(z[:rows, 0], z[:rows, 1], batch.labels)
        if targets:
            loss = loss + self.replay_loss(z[rows:], *targets)
        if self.offers:
            self.memory.offer(batch, z[:rows].detach())
        return loss

    def stage_loss(self, z1: Tensor, z2: Tensor, labels: Tensor) -> Tensor:
        if self.stage == "divergence":
            return -self.options.divergence_weight * losses.discrepancy(z1, z2)
        if self.stage == "adaptation":
            return self.options.adaptation_weight * losses.discrepancy(z1, z2)
        return F.cross_entropy(z1, labels) + self.contrastive_term(z2, None if self.work.published else labels)

    def contrastive_term(self, z: Tensor, labels: Tensor | None) -> Tensor:
        return self.options.supcon_weight * losses.contrastive(z, labels, self.options.supcon_temperature)

    def replay_loss(self, z: Tensor, labels: Tensor, stored: Tensor) -> Tensor:
        """`z` and `stored` are [rows, head, outputs]. A mean over both heads is half the sum of their means."""
        options = self.options
        if not self.work.published:
            consistency = 2 * losses.row_norm(z.flatten(0, 1), stored.flatten(0, 1))
            classification = options.beta * F.cross_entropy(z[:, 0], labels) + self.contrastive_term(z[:, 1], labels)
            return classification + options.alpha * consistency
        draw = len(z) // 2
        first, second = (F.cross_entropy(z[:draw, head], labels[:draw]) for head in range(2))
        consistency = 2 * F.mse_loss(z[draw:], stored[draw:])
        alpha = options.alpha if self.stage == "refinement" else 1
        return options.beta * first + options.supcon_weight * second + alpha * consistency


class Clue(Sgd):
    """Cai, Liu, Yu and Guo, ACCV 2022."""

    options: ClueOptions = ClueOptions()

    def __init__(self, work: Workload, row: Row, *, augment: bool) -> None:
        super().__init__(work, row, augment=augment)
        self.memory = torch.zeros(0, *work.image_shape, dtype=torch.uint8, device=work.device)
        self.stored = torch.zeros(0, work.classes, device=work.device)

    def sweep_passes(self) -> Passes:
        size, count = self.work.batch_size, len(self.memory)
        return tuple(min(size, count - start) for start in range(0, count, size))

    @torch.no_grad()
    def end_domain(self) -> None:
        """Stores the whole domain. Eviction is left out: neither the benchmark nor the parity check reaches it."""
        images = self.domain.samples.images
        self.memory = torch.cat([self.memory, images])
        assert len(self.memory) <= (self.work.buffer_size or 0)
        if self.work.published:
            self.stored = self.network.fc(self.network.features(self.inputs(self.memory), self.sweep_passes()))
        self.teacher = self.network.frozen(training=self.work.published)
        if not self.work.published:
            self.stored = torch.cat([self.stored, self.teacher(self.network.inputs(images))])

    def encode(self) -> Encoded:
        if self.domain_index == 0:
            return super().encode()
        batch = self.domain.next_batch()
        rows = len(batch.labels)
        x = self.inputs(torch.cat([batch.images, self.memory]))
        taught = self.teacher(x[:rows])  # First, so that its activations are gone before the student's pile up.
        return Encoded(self.network.features(x, (rows, *self.sweep_passes())), batch, (taught,))

    def loss(self, encoded: Encoded) -> Tensor:
        features, batch, targets = encoded
        if not targets:
            return super().loss(encoded)
        options = self.options
        z, replayed = self.network.fc(features).split([len(batch.labels), len(self.memory)])
        data_weight = options.lambda_data * (1 if self.work.published else self.work.classes)
        return (
            F.cross_entropy(z, batch.labels)
            + data_weight * F.mse_loss(replayed, self.stored)
            + options.lambda_net * losses.distillation(z, targets[0], options.temperature)
        )


METHODS: dict[str, type[Sgd]] = {"sgd": Sgd, "dare": Dare, "clue": Clue}


def evaluator(network: Network) -> Callable[[Tensor], Tensor]:
    """From bytes to the logits of the network as it is now."""
    twin = network.frozen(training=False)
    return torch.no_grad()(compiled(lambda images: twin(twin.inputs(images)), network.row))
