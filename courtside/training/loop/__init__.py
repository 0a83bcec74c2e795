"""The training loop, which accesses a model only through `Task`."""

from .accelerator import create_accelerator
from .trainer import TrainingLoop, compute_learning_rate

__all__ = ["TrainingLoop", "compute_learning_rate", "create_accelerator"]
