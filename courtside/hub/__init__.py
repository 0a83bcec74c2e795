"""Publishing of models, adapters, datasets and the demo to the Hugging Face Hub."""

from .publisher import PushResult, push

__all__ = ["PushResult", "push"]
