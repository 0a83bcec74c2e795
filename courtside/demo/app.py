"""The demo's Gradio page, and the streaming of run updates and progress to it."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from threading import Event
from typing import Any
from weakref import WeakValueDictionary

import gradio as gr

from .runner import DemoRunner, UpdateStream

_ASSETS = Path(__file__).with_name("assets")
_UPLOAD_HEIGHT = 150
_TQDM_PROGRESS = gr.Progress(track_tqdm=True)


class _RunCancelledError(Exception):
    pass


class UpdateStreamer:
    """Streams and cancels the runs of one tab.

    Gradio cancels a generator only between two updates, and one update can take an entire video.
    """

    def __init__(self) -> None:
        self._stop_events: WeakValueDictionary[str | None, Event] = WeakValueDictionary()

    def stream_updates(
        self, updates: UpdateStream, request: gr.Request, progress: gr.Progress
    ) -> Iterator[str]:
        """Yield all `updates` so far as JSON lines. Gradio transmits only the appended text."""
        stop_event = self._stop_events[request.session_hash] = Event()
        _install_cancellation_hook(progress, stop_event)
        text = ""
        with suppress(_RunCancelledError), closing(updates):
            for update in updates:
                text += json.dumps(update).replace("<", "\\u003c") + "\n"
                yield text

    def stop_run(self, request: gr.Request) -> None:
        if stop_event := self._stop_events.get(request.session_hash):
            stop_event.set()


def _install_cancellation_hook(progress: gr.Progress, stop_event: Event) -> None:
    """Raise `_RunCancelledError` at the next progress step after `stop_event` is set.

    Gradio calls `progress.update` in the worker thread for each step of the run's tqdm bars.
    """
    report_progress = progress.update

    def update(n: int | float = 1) -> None:
        if stop_event.is_set():
            raise _RunCancelledError
        report_progress(n)

    progress.update = update  # type: ignore[method-assign]


def build_app(runner: DemoRunner, max_upload_mb: int) -> gr.Blocks:
    with gr.Blocks(title="Courtside", analytics_enabled=False) as app:
        gr.HTML("<h1>Courtside</h1><p>Sports video in, timed text out.</p>", elem_id="masthead")
        with gr.Tab("Badminton"):
            gr.Markdown(
                "Upload **singles, seen from behind the court by a still camera**: a rally or a match."
            )
            with gr.Row(equal_height=True):
                video = _create_upload("Video", "badminton-video", scale=2)
                with gr.Column(scale=2):
                    with gr.Row():
                        names = [_create_textbox(f"{side} player", "Optional") for side in ("Far", "Near")]
                    buttons = _create_buttons("Caption")
            inputs = [video, *names]
            _create_viewer(
                app, "badminton", runner.run_badminton, inputs, buttons, "Each shot's caption appears here."
            )
        with gr.Tab("Basketball"):
            gr.Markdown(
                "Upload a broadcast that shows the game clock, and **its play-by-play** as JSON or CSV."
                + (" Without one, the video model comments on what it sees." if runner.commentator else "")
            )
            with gr.Row(equal_height=True):
                video, log = (
                    _create_upload("Video", "basketball-video"),
                    _create_upload("Play-by-play", "basketball-log"),
                )
                roster = _create_upload("Roster (optional)", "basketball-roster")
                with gr.Column(min_width=220):
                    period = _create_textbox("Period", "Optional, such as Q3")
                    buttons = _create_buttons("Commentate")
            inputs = [video, log, roster, period]
            _create_viewer(
                app, "basketball", runner.run_basketball, inputs, buttons, "Commentary appears here."
            )
        gr.Markdown(
            f"Up to {max_upload_mb:,} MB and {runner.max_minutes:g} minutes. Uploads and results are deleted "
            "after an hour. The bundled models are for non-commercial use.",
            elem_id="terms",
        )
    return app


def build_theme_options() -> dict[str, Any]:
    """Return the theme arguments of `launch`. System fonts avoid requests to other hosts."""
    theme = gr.themes.Base(
        primary_hue="emerald",
        neutral_hue="slate",
        font=[gr.themes.Font("system-ui"), gr.themes.Font("sans-serif")],
        font_mono=[gr.themes.Font("monospace")],
    ).set(
        button_primary_background_fill="*primary_700",
        button_primary_background_fill_hover="*primary_800",
        color_accent="*primary_600",
        body_text_color_subdued="*neutral_500",
    )
    return {"theme": theme, "css_paths": _ASSETS / "page.css", "footer_links": []}


def _create_upload(label: str, name: str, scale: int = 1) -> gr.File:
    return gr.File(label=label, elem_id=name, elem_classes="upload", height=_UPLOAD_HEIGHT, scale=scale)


def _create_textbox(label: str, hint: str) -> gr.Textbox:
    return gr.Textbox(label=label, placeholder=hint, max_lines=1, max_length=80, min_width=120)


def _create_buttons(label: str) -> tuple[gr.Button, gr.Button]:
    with gr.Row():
        return gr.Button(label, variant="primary", scale=2, min_width=120), gr.Button("Stop", min_width=70)


def _create_viewer(
    app: gr.Blocks,
    name: str,
    start_run: Callable[..., UpdateStream],
    inputs: Sequence[gr.components.Component],
    buttons: tuple[gr.Button, gr.Button],
    hint: str,
) -> None:
    streamer = UpdateStreamer()

    # Gradio injects `request` by its type and `progress` by its default value.
    def stream_run(
        request: gr.Request, progress: gr.Progress = _TQDM_PROGRESS, *values: str | None
    ) -> Iterator[str]:
        yield from streamer.stream_updates(start_run(*(value or "" for value in values)), request, progress)

    progress = gr.HTML(elem_classes="progress")
    viewer = gr.HTML(
        "",
        html_template='<div class="viewer"></div>',
        js_on_load=(_ASSETS / "viewer.js").read_text(encoding="utf-8"),
        elem_id=name,
        markup=(_ASSETS / "viewer.html").read_text(encoding="utf-8"),
        hint=hint,
    )
    start_button, stop_button = buttons
    click_event = start_button.click(
        stream_run,
        inputs,
        viewer,
        show_progress_on=progress,
        concurrency_id="models",
        concurrency_limit=1,
        api_visibility="private",
    )
    stop_button.click(
        None, cancels=click_event, js=f"() => document.querySelector('#{name} .viewer').markStopped()"
    )
    stop_button.click(streamer.stop_run, concurrency_limit=None, api_visibility="private")
    app.unload(streamer.stop_run)
