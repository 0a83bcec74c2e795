"""Runs every shell command and Python example of the docs, each page in order in its own directory.

Inputs come from `example_inputs`, models from `tiny_models`, and every server is on loopback.
"""

import ast
import inspect
import json
import logging
import re
import runpy
import shlex
import signal
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from urllib.request import urlopen

import datasets
import pytest

from courtside import rendering
from courtside.evaluation.metrics import meteor, text_metrics
from courtside.training import recipe, runs
from dataset_scripts.folder import VIDEOS_ENV_VAR
from tests.docs.example_inputs import InputCache
from tests.docs.pages import PAGES, ROOT, SHELL_LANGUAGES, iter_commands, read_code_blocks
from tests.docs.tiny_models import build_hub_models, write_tiny_recipes
from tests.utils.distributed import launch_processes
from tests.utils.hub_fixtures import _transformers_client, hub  # noqa: F401
from tests.utils.mock_hub import TOKEN, MockRepo
from tests.utils.stream_servers import serve_rtsp

DATA_LANGUAGES = {"text", "csv", "json", "yaml", "mermaid"}
# Blocks that contain the key are skipped. The value is the reason.
EXCLUDED_BLOCKS = {
    "$step clips": "retrains the bundled models on real footage for 100 core-minutes, and overwrites them",
}
# These modules are imported and parse their arguments, but go no further.
PARSED_MODULES = {
    "benchmarks": "times full-size models for many minutes",
    "benchmarks.accuracy": "scores real footage for minutes; tests/benchmarks runs it where that is present",
}
RENDER_LIMITS = {"matches": 3, "rallies": 2, "games": 3, "minutes": 0.5}
PAGES_WITH_EXAMPLES = [
    page for page in PAGES if any(language not in DATA_LANGUAGES for language, _ in read_code_blocks(page))
]


def check_pip_arguments(arguments):
    """.ci/run installs the package. Here only the names of its extras are checked."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert arguments[0] == "install"
    for names in re.findall(r"\[(.*)\]", " ".join(arguments)):
        assert set(names.split(",")) <= extras.keys()


def render_within_limits(render, output_path, **options):
    """Render less than asked. A single match keeps its size, since the bundled models must read it."""
    parameters = inspect.signature(render).parameters
    for name in RENDER_LIMITS.keys() & parameters.keys() - ({"games"} if options.get("pbp") else set()):
        options[name] = min(options.get(name) or RENDER_LIMITS[name], RENDER_LIMITS[name])
    if options.get("matches") != 1:
        options |= {"width": 160, "fps": 20 if "matches" in parameters else 6}
    return render(output_path, **options)


@contextmanager
def serve_endpoint(repository):
    """Yield the URL of a server that calls the handler as an Inference Endpoint does."""
    from courtside.hub.handler import EndpointHandler

    class RequestHandler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = json.dumps(EndpointHandler(str(repository))(request)).encode()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(response)

    with HTTPServer(("127.0.0.1", 0), RequestHandler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


class PageRunner:
    def __init__(self, page, inputs, cli, resources):
        self.page, self.inputs, self.cli, self.resources = page, inputs, cli, resources
        self.namespace = {"__name__": __name__}

    def run_block(self, language, source):
        if language == "python":
            self.run_python(source)
        elif language in SHELL_LANGUAGES:
            if not any(key in source for key in EXCLUDED_BLOCKS):
                for arguments in iter_commands(source):
                    self.run_command(arguments)
        else:
            assert language in DATA_LANGUAGES, f"no runner for a block in the language {language!r}"

    def run_python(self, source):
        constants = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
        self.inputs.copy_inputs([value for value in constants if isinstance(value, str)], self.page)
        if "ENDPOINT_URL" in source:
            url = self.resources.enter_context(serve_endpoint(self.inputs.get_path("badminton-repo")))
            self.namespace |= {"ENDPOINT_URL": url, "TOKEN": TOKEN}
        with self.limit_rendering():
            exec(compile(source, f"<{self.page.name}>", "exec"), self.namespace)

    def run_command(self, arguments):
        pairs = zip(["", *arguments], arguments, strict=False)
        self.inputs.copy_inputs([value for option, value in pairs if option != "--out"], self.page)
        match [self.replace_url(argument) for argument in arguments]:
            case ["courtside", "demo", *options]:
                self.run_demo(options)
            case ["courtside", "render", *options]:
                with self.limit_rendering():
                    self.run_courtside(["render", *options])
            case ["courtside", *options]:
                self.run_courtside(options)
            case ["python", "-m", module, *options]:
                self.run_module(module, options)
            case ["pip", *options]:
                check_pip_arguments(options)
            case ["torchrun" | "accelerate", *_]:
                self.run_launcher(arguments)
            case _:
                pytest.fail(f"no runner for `{shlex.join(arguments)}`")

    def run_courtside(self, arguments):
        result = self.cli(*arguments)
        assert result.code == 0, f"courtside {shlex.join(arguments)}\n{result.err}"

    def run_module(self, module, arguments):
        def parse_and_exit(parser, arguments=None, parse_args=ArgumentParser.parse_args):
            parse_args(parser, arguments)
            sys.exit(0)

        with pytest.MonkeyPatch.context() as patch:
            if module in PARSED_MODULES:
                patch.setattr(ArgumentParser, "parse_args", parse_and_exit)
            patch.setattr(sys, "argv", [module, *arguments])
            # An entry point may disable logging for its process, which here runs the later tests too.
            self.resources.callback(logging.disable, logging.NOTSET)
            try:
                runpy.run_module(module, run_name="__main__")
            except SystemExit as error:
                assert not error.code, f"python -m {module} {shlex.join(arguments)}"

    def run_demo(self, arguments):
        """Request the page, and then interrupt the server as Ctrl-C does."""
        from courtside.demo import server

        def interrupt(_):
            raise KeyboardInterrupt

        @contextmanager
        def check_demo(running_demo=server.running_demo, **options):
            with running_demo(**options) as demo, urlopen(demo.url) as response:
                assert b"Courtside" in response.read()
                yield demo

        self.resources.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GRADIO_TEMP_DIR", "gradio")
            patch.setattr(server, "running_demo", check_demo)
            patch.setattr(server, "time", SimpleNamespace(sleep=interrupt))
            self.run_courtside(["demo", *arguments])

    def run_launcher(self, arguments):
        """Options for several GPUs or nodes are only parsed, and a single process trains instead."""
        from accelerate.commands.launch import launch_command_parser
        from torch.distributed.run import get_args_parser

        is_torchrun = arguments[0] == "torchrun"
        parser = get_args_parser() if is_torchrun else launch_command_parser()
        options = parser.parse_args(arguments[1 if is_torchrun else 2 :])
        if "--multi_gpu" in arguments or "--nnodes" in arguments:
            assert options.module and options.training_script == "courtside"
            self.run_courtside(options.training_script_args)
            return
        # A child process does not inherit the patched recipe directory, and --out holds a finished run.
        name, *train_options = options.training_script_args
        script = [ROOT / options.training_script, recipe.RECIPE_DIRECTORY / f"{name}.yaml", *train_options]
        script += ["--out", f"runs/{arguments[0]}"]
        if is_torchrun:
            launch_processes(options.nproc_per_node, *script)
        else:
            subprocess.run([sys.executable, "-m", "accelerate.commands.launch", *script], check=True)

    def replace_url(self, argument):
        if argument.startswith("rtsp://"):
            return self.resources.enter_context(serve_rtsp(self.inputs.get_path("camera.ts")))
        assert "://" not in argument, f"no loopback server for {argument}"
        return argument

    @contextmanager
    def limit_rendering(self):
        with pytest.MonkeyPatch.context() as patch:
            for name in ("render_badminton", "render_basketball"):
                patch.setattr(rendering, name, partial(render_within_limits, getattr(rendering, name)))
            yield


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return InputCache(tmp_path_factory.mktemp("inputs"))


@pytest.fixture(scope="module")
def tiny_recipes(tmp_path_factory):
    return write_tiny_recipes(tmp_path_factory.mktemp("recipes") / "tiny")


@pytest.fixture(scope="module")
def hub_models(tmp_path_factory):
    return build_hub_models(tmp_path_factory.mktemp("hub-models"))


@pytest.fixture
def run_page(cli, hub, hub_models, inputs, tiny_recipes, tmp_path, monkeypatch):  # noqa: F811
    for name, files in hub_models.items():
        hub.repos["model", name] = MockRepo(private=False, files=files)
    datasets_settings = {
        "HF_ENDPOINT": hub.url,
        "HF_DATASETS_CACHE": tmp_path / "hf" / "datasets",
        "HF_HUB_OFFLINE": False,
        "HF_UPDATE_DOWNLOAD_COUNTS": False,
        "USE_PARQUET_EXPORT": False,
    }
    for name, value in datasets_settings.items():
        monkeypatch.setattr(datasets.config, name, value)
    monkeypatch.setattr(recipe, "RECIPE_DIRECTORY", tiny_recipes)
    monkeypatch.setattr(runs, "TASKS", dict(runs.TASKS))
    # As without Java: METEOR takes half a minute to start, and tests/evaluation covers it.
    monkeypatch.setattr(meteor, "shutil", SimpleNamespace(which=lambda _: None))
    monkeypatch.setattr(text_metrics, "_load_tokenizer", text_metrics._load_tokenizer.__wrapped__)

    def run(page):
        if page.stem == "publishing":
            monkeypatch.setenv(VIDEOS_ENV_VAR, str(inputs.get_path("BFMD_data")))
        runner = PageRunner(page, inputs, cli, resources)
        for language, source in read_code_blocks(page):
            runner.run_block(language, source)
        return runner.namespace

    with ExitStack() as resources:
        yield run


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES_WITH_EXAMPLES, ids=lambda page: page.stem)
def test_examples_with_synthetic_inputs_succeed(page, run_page, cli):
    namespace = run_page(page)
    match page.stem:
        case "badminton":
            assert "serve" in Path("shots.csv").read_text()
        case "basketball":
            assert "Jump ball" in Path("game.srt").read_text()
        case "training":
            assert namespace["shots"]
            assert isinstance(namespace["captioner"][0].encoder.refiner, namespace["Gate"])
            assert cli("caption", "match.mp4", "--model", "runs/gated").code == 5
        case "publishing":
            assert namespace["shots"][0]["shot_type"] == "serve"


@pytest.mark.parametrize(
    ("language", "source", "message"),
    [
        ("bash", "courtside caption absent.mp4", "absent.mp4"),
        ("bash", "for name in a b; do ffprobe $name.mp4; done", "no runner for `ffprobe a.mp4`"),
        ("bash", "courtside caption $UNSET", "bash exited with status"),
        ("bash", "pip install '.[absent]'", "absent"),
        ("console", "$ courtside --version", "no runner for a block"),
    ],
)
def test_run_block_failing_or_unknown_example_fails(cli, tmp_path, language, source, message):
    runner = PageRunner(PAGES[0], InputCache(tmp_path), cli, ExitStack())
    with pytest.raises((AssertionError, pytest.fail.Exception), match=message):
        runner.run_block(language, source)


def test_exclusions_all_occur_in_the_docs():
    text = "".join(source for page in PAGES for _, source in read_code_blocks(page))
    assert [key for key in EXCLUDED_BLOCKS | PARSED_MODULES if key not in text] == []
