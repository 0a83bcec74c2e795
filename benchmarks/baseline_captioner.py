"""The paper's captioner, built from unmodified PyAV, PyTorch and Transformers components.

It is the baseline of two suites, and loads the weights of a Courtside model so that their tokens can be
compared.
"""

from collections.abc import Sequence
from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor, nn
from transformers import VideoMAEModel
from transformers.models.bart.modeling_bart import BartDecoder

from modeling_bfmd import BfmdForShotCaptioning, BfmdProcessor


class BaselineCaptioner(nn.Module):
    def __init__(self, model: BfmdForShotCaptioning, processor: BfmdProcessor) -> None:
        super().__init__()
        self.processor, self.text = processor, model.config.text_config
        weights, width = model.state_dict(), self.text.d_model

        def select_weights(prefix: str) -> dict[str, Tensor]:
            return {
                name.removeprefix(prefix): weight
                for name, weight in weights.items()
                if name.startswith(prefix)
            }

        self.videomae = VideoMAEModel(model.config.vision_config)
        self.videomae.embeddings.patch_embeddings.projection.load_state_dict(
            select_weights("encoder.backbone.projection.")
        )
        self.videomae.encoder.layer.load_state_dict(select_weights("encoder.backbone.layer."))
        self.videomae.layernorm.load_state_dict(select_weights("encoder.backbone.layernorm."))
        self.refiner = nn.MultiheadAttention(width, model.config.fusion_heads, batch_first=True)
        attention = select_weights("encoder.refiner.attention.")
        self.refiner.load_state_dict(
            {
                f"in_proj_{k}": torch.cat([attention[f"{x}_proj.{k}"] for x in "qkv"])
                for k in ("weight", "bias")
            }
            | {name: weight for name, weight in attention.items() if name.startswith("out_proj")}
        )
        self.norm = nn.LayerNorm(width)
        self.norm.load_state_dict(select_weights("encoder.refiner.norm."))
        self.decoder = BartDecoder(self.text)
        self.decoder.load_state_dict(select_weights("decoder."))
        self.feedback = nn.ParameterDict(
            {k.removesuffix(".weight"): weight for k, weight in select_weights("feedback.").items()}
        )
        self.head = nn.ParameterDict(select_weights("lm_head."))
        self.eval()

    @torch.inference_mode()
    def generate(self, clips: np.ndarray, token_count: int, use_cache: bool) -> tuple[Tensor, Tensor]:
        """Return `token_count` greedy tokens for uint8 `clips`, with EOS suppressed, and the last logits."""
        mean, std = torch.tensor(self.processor.image_mean), torch.tensor(self.processor.image_std)
        pixels = ((torch.from_numpy(clips) / 255 - mean) / std).permute(0, 1, 4, 2, 3).to(self.decoder.device)
        memory = self.videomae(pixels).last_hidden_state
        memory = self.norm(memory + self.refiner(memory, memory, memory, need_weights=False)[0])
        token_ids = torch.full((len(clips), 1), self.text.decoder_start_token_id, device=memory.device)
        cache, hidden_sum = None, torch.zeros(())
        for _ in range(token_count):
            output = self.decoder(
                token_ids[:, -1:] if use_cache else token_ids,
                encoder_hidden_states=memory,
                cache=cache,
                use_cache=use_cache,
            )
            cache, hidden = output.cache, output.last_hidden_state[:, -1]
            hidden_sum = hidden_sum + hidden
            probabilities = (hidden_sum / token_ids.shape[1] @ self.feedback["classifier"].T).sigmoid()
            correction = nn.functional.gelu(probabilities @ self.feedback["project_in"].T)
            hidden = hidden + self.feedback["beta"] * (correction @ self.feedback["project_out"].T)
            logits = nn.functional.linear(hidden, self.head["weight"], self.head["bias"])
            logits[:, self.text.eos_token_id] = -torch.inf
            token_ids = torch.cat([token_ids, logits.argmax(-1, keepdim=True)], dim=1)
        return token_ids, logits

    def caption_sequentially(self, video: Path, clips_s: Sequence[np.ndarray], token_count: int) -> Tensor:
        """Follow the published recipe: one seek per frame, one shot at a time, and no KV cache."""
        sequences = []
        with av.open(video) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            for times_s in clips_s:
                frames = []
                for pts in self._convert_to_pts(stream, times_s):
                    container.seek(pts, stream=stream)
                    frames.append(
                        self._convert_to_rgb(next(f for f in container.decode(stream) if (f.pts or 0) >= pts))
                    )
                sequences.append(self.generate(np.stack(frames)[None], token_count, use_cache=False)[0])
        return torch.cat(sequences)

    def caption_in_batches(
        self, video: Path, clips_s: Sequence[np.ndarray], token_count: int, batch_size: int = 16
    ) -> Tensor:
        """Apply the standard optimizations: one decoding pass, batching and a KV cache."""
        with av.open(video) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            clips = [self._convert_to_pts(stream, times_s) for times_s in clips_s]
            requested_pts, frames = {pts for clip in clips for pts in clip}, {}
            for frame in container.decode(stream):
                if frame.pts in requested_pts:
                    frames[frame.pts] = self._convert_to_rgb(frame)
                if len(frames) == len(requested_pts):
                    break
        clip_pixels = np.array([[frames[pts] for pts in clip] for clip in clips])
        batches = np.split(clip_pixels, range(batch_size, len(clip_pixels), batch_size))
        return torch.cat([self.generate(batch, token_count, use_cache=True)[0] for batch in batches])

    @staticmethod
    def _convert_to_pts(stream: av.VideoStream, times_s: np.ndarray) -> list[int]:
        return [
            round(time_s / (stream.time_base or 1)) + (stream.start_time or 0) for time_s in times_s.tolist()
        ]

    def _convert_to_rgb(self, frame: av.VideoFrame) -> np.ndarray:
        height, width = self.processor.image_size
        return frame.to_ndarray(width=width, height=height, format="rgb24", interpolation="BILINEAR")
