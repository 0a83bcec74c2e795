"""Captioning of a prepared batch, or of all hits in a video."""

import re
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from courtside_core.nn.threads import prefetch_items
from courtside_core.records import Shot
from courtside_core.shot_labels import PLAYER_TOKEN, SHOT_TYPES, SIDES, Hit, assign_rallies
from courtside_core.tracks import Tracks
from courtside_core.video.reader import Video
from modeling_bfmd.layers.shot_encoder import ShotEncoderOutput
from modeling_bfmd.layers.video_backbone import MAX_CPU_TOKENS
from modeling_bfmd.modeling_bfmd import BfmdForShotCaptioning
from modeling_bfmd.processing_bfmd import BfmdProcessor
from modeling_bfmd.shot_vocabulary import find_shot_types

# The duration of a rally's last shot, and the maximum duration of any other shot.
LAST_SHOT_S, _MAX_SHOT_S = 1.5, 3.0
# With a static cache, Transformers by default recompiles the decoder for every batch size.
_GPU_GENERATION_OPTIONS = {"cache_implementation": "static", "disable_compile": True}
_CPU_BATCH_SIZE, _MAX_BATCH_SIZE, _GPU_BYTES_PER_SHOT = 32, 256, 300e6
_SIDE_DESCRIPTIONS = {"top": "the far player", "bottom": "the near player", None: "the player"}


class Captioner(NamedTuple):
    """A captioning model and its processor. It unpacks as `model, processor`."""

    model: BfmdForShotCaptioning
    processor: BfmdProcessor


@dataclass(frozen=True)
class ShotCaption:
    """The model's output for one shot.

    Attributes:
        text: The caption, with `[PLAYER]` in place of the hitter.
        shot_type: If `text` mentions any shot types, one of them.
        confidence: The model's probability for `shot_type` before the first generated token. None for a model
            without semantic feedback.
    """

    text: str
    shot_type: str | None
    confidence: float | None


_FALLBACK_CAPTION = ShotCaption(f"{PLAYER_TOKEN} plays a shot.", None, None)


@torch.inference_mode()
def caption_batch(
    model: BfmdForShotCaptioning,
    processor: BfmdProcessor,
    inputs: Mapping[str, Tensor],
    **generation_options: Any,
) -> list[ShotCaption]:
    """Caption one batch from the processor. `generation_options`, such as `num_beams`, go to `generate`."""
    encoder_output = model.encoder(**{name: values.to(model.device) for name, values in inputs.items()})
    return _generate_captions(model, processor, encoder_output, **generation_options)


def _generate_captions(
    model: BfmdForShotCaptioning,
    processor: BfmdProcessor,
    encoder_output: ShotEncoderOutput,
    **generation_options: Any,
) -> list[ShotCaption]:
    options = {"return_dict_in_generate": True} | (
        _GPU_GENERATION_OPTIONS if model.device.type == "cuda" else {}
    )
    # Pass a copy, because beam search expands the encoder output in place.
    generation_output = model.generate(
        encoder_outputs=type(encoder_output)(**encoder_output), **options | generation_options
    )
    texts = processor.batch_decode(generation_output.sequences)
    if model.feedback is None:
        return [ShotCaption(text, next(iter(find_shot_types(text)), None), None) for text in texts]

    token_ids = generation_output.sequences[:, :-1]
    if generation_output.cache is None or hasattr(generation_output, "beam_indices"):
        # After beam search, the cache holds the unfinished beams instead of the returned sequences.
        logits = model(
            encoder_outputs=encoder_output, decoder_input_ids=token_ids, logits_to_keep=1
        ).semantic_logits
    else:
        logits = model.feedback.compute_cached_logits(generation_output.cache)
    probabilities = logits[..., : len(SHOT_TYPES)].float().sigmoid().cpu()
    is_finished = (token_ids[:, 1:] == processor.tokenizer.eos_token_id).cumsum(1) > 0
    captions = []
    for text, token_probabilities, last_index in zip(
        texts, probabilities, (~is_finished).sum(1).tolist(), strict=True
    ):
        # A caption may also mention the opponent's previous shot, so the head selects among those mentioned.
        candidates = [SHOT_TYPES.index(name) for name in find_shot_types(text) or SHOT_TYPES]
        type_index = candidates[int(token_probabilities[last_index, candidates].argmax())]
        confidence = float(token_probabilities[0, type_index] / token_probabilities[0].sum())
        captions.append(ShotCaption(text, SHOT_TYPES[type_index], round(confidence, 4)))
    return captions


def get_default_batch_size(device: torch.device, num_beams: int = 1) -> int:
    """Return the number of shots per batch on `device`.

    A GPU decoding step has the same latency for one shot as for hundreds, so the batch fills the free memory.
    """
    if device.type != "cuda":
        return _CPU_BATCH_SIZE
    cached_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    free_bytes = torch.cuda.mem_get_info(device)[0] + cached_bytes
    return min(_MAX_BATCH_SIZE, max(1, int(free_bytes / (num_beams * _GPU_BYTES_PER_SHOT))))


@torch.inference_mode()
def caption_inputs(
    model: BfmdForShotCaptioning,
    processor: BfmdProcessor,
    clips: Sequence[np.ndarray | None],
    cues: Sequence[Mapping[str, Any]],
    **generation_options: Any,
) -> list[ShotCaption]:
    """Caption one batch of unprocessed `clips` and `cues`, which have one entry per shot.

    A shot that has none of the model's inputs gets a generic caption without a type.
    """
    model_cues = [
        {name: cue for name, cue in processor.resample_cues(shot).items() if name in model.config.inputs}
        for shot in cues
    ]
    captions = {}
    if valid_indices := [index for index, clip in enumerate(clips) if clip is not None or model_cues[index]]:
        videos, cues = (
            [clips[index] for index in valid_indices],
            [model_cues[index] for index in valid_indices],
        )
        encoder_output = _encode_shots(model, processor, videos, cues)
        valid_captions = _generate_captions(model, processor, encoder_output, **generation_options)
        captions = dict(zip(valid_indices, valid_captions, strict=True))
    return [captions.get(index, _FALLBACK_CAPTION) for index in range(len(clips))]


def _encode_shots(
    model: BfmdForShotCaptioning,
    processor: BfmdProcessor,
    clips: Sequence[np.ndarray | None],
    cues: Sequence[Mapping[str, Any]],
) -> ShotEncoderOutput:
    """Run the encoder. A CPU uses micro-batches, because allocating large tensors causes page faults."""
    micro_batch_size = len(clips)
    if model.encoder.backbone is not None and model.device.type == "cpu":
        micro_batch_size = max(1, MAX_CPU_TOKENS // model.encoder.backbone.kept_token_count)
    micro_batches = [
        slice(start, start + micro_batch_size) for start in range(0, len(clips), micro_batch_size)
    ]
    return ShotEncoderOutput.concatenate_batches(
        [
            model.encoder(**processor(clips[rows], cues=cues[rows], device=model.device))
            for rows in micro_batches
        ]
    )


def substitute_player_name(shot: Shot) -> Shot:
    """Replace `[PLAYER]` in `shot.text` with `shot.player`, or if that is unknown, describe `shot.side`."""

    def get_replacement(match: re.Match[str]) -> str:
        description = _SIDE_DESCRIPTIONS[shot.side]
        starts_sentence = shot.text[: match.start()].rstrip()[-1:] in ("", ".", "!", "?")
        return shot.player or (description.capitalize() if starts_sentence else description)

    return replace(shot, text=re.sub(re.escape(PLAYER_TOKEN), get_replacement, shot.text))


def build_shot(hit: Hit, caption: ShotCaption, start_s: float, end_s: float, **fields: Any) -> Shot:
    """Combine `hit`, `caption` and any other `Shot` fields. The text keeps its `[PLAYER]` placeholder."""
    return Shot(
        frame=hit.frame,
        start_s=round(start_s, 3),
        end_s=round(end_s, 3),
        rally=hit.rally or 0,
        side=hit.side,
        shot_type=caption.shot_type,
        confidence=caption.confidence,
        text=caption.text,
        game=hit.game,
        player=hit.player,
        **fields,
    )


def caption_hits(
    model: BfmdForShotCaptioning,
    processor: BfmdProcessor,
    video: Video,
    hits: Sequence[Hit],
    tracks: Tracks | None = None,
    **options: Any,
) -> Iterator[Shot]:
    """Yield a `Shot` for each hit, with the hitter's name or side in its text. See `generate_hit_shots`."""
    with closing(generate_hit_shots(model, processor, video, hits, tracks, **options)) as shots:
        yield from map(substitute_player_name, shots)


def generate_hit_shots(
    model: BfmdForShotCaptioning,
    processor: BfmdProcessor,
    video: Video,
    hits: Sequence[Hit],
    tracks: Tracks | None = None,
    *,
    until_s: float | None = None,
    batch_size: int | None = None,
    **generation_options: Any,
) -> Generator[Shot, None, None]:
    """Yield a `Shot` for each hit in time order, with `[PLAYER]` in its text; see `substitute_player_name`.

    Clips are decoded in one pass, and only for a model with RGB input. A hit that has none of the model's
    inputs gets a generic caption without a type. The last shot ends no later than `until_s`.
    """
    hits = assign_rallies(hits, video.times_s)
    starts_s = [float(video.times_s[hit.frame]) for hit in hits]
    batch_size = batch_size or get_default_batch_size(model.device, generation_options.get("num_beams", 1))
    # The prefetch thread must stop before the caller closes the video, also after an exception.
    with closing(_iter_clips(model, processor, video, hits, batch_size)) as clips:
        while batch := dict(islice(clips, batch_size)):
            cues = [_get_cues(processor, tracks, starts_s[index]) for index in batch]
            captions = caption_inputs(model, processor, list(batch.values()), cues, **generation_options)
            for index, caption in zip(batch, captions, strict=True):
                hit, start_s = hits[index], starts_s[index]
                next_s = starts_s[index + 1] if index + 1 < len(hits) else until_s or video.duration_s
                rally_continues = index + 1 < len(hits) and hits[index + 1].rally == hit.rally
                end_s = min(start_s + (_MAX_SHOT_S if rally_continues else LAST_SHOT_S), next_s)
                x, y = _get_foot_position(hit, tracks, video)
                yield build_shot(
                    hit,
                    caption,
                    start_s,
                    end_s,
                    x=x,
                    y=y,
                    frame_width=video.width,
                    frame_height=video.height,
                    video_duration_s=round(video.duration_s, 3),
                )


def _iter_clips(
    model: BfmdForShotCaptioning, processor: BfmdProcessor, video: Video, hits: Sequence[Hit], batch_size: int
) -> Generator[tuple[int, np.ndarray | None], None, None]:
    if "rgb" not in model.config.inputs:
        return ((index, None) for index in range(len(hits)))
    clips = processor.cut_clips(video, [hit.frame for hit in hits])
    return clips if model.device.type == "cpu" else prefetch_items(clips, batch_size)


def _get_cues(processor: BfmdProcessor, tracks: Tracks | None, time_s: float) -> dict[str, np.ndarray | None]:
    if tracks is None:
        return {}
    start_s, end_s = processor.cue_window_s
    return tracks.slice_by_time(time_s + start_s - 1, time_s + end_s + 1).cues(time_s)


def _get_foot_position(
    hit: Hit, tracks: Tracks | None, video: Video
) -> tuple[float, float] | tuple[None, None]:
    """Return the hitter's foot position in source pixels, or (None, None) if it is unknown."""
    if tracks is None or hit.side is None:
        return None, None
    x, y = tracks.resample_cue("positions", video.times_s[[hit.frame]])[0, SIDES.index(hit.side)].tolist()
    return (None, None) if np.isnan([x, y]).any() else (round(x * video.width, 1), round(y * video.height, 1))
