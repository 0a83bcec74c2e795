"""Fixtures that redirect the Hub clients to a mock Hub on loopback."""

import socket

import pytest
from huggingface_hub import constants, hf_api
from transformers.utils import hub as transformers_hub

from dataset_scripts.folder import VIDEOS_ENV_VAR
from tests.utils.mock_hub import TOKEN, serve_mock_hub


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """A mock Hub, configured as the only endpoint of this process and its subprocesses."""
    with serve_mock_hub() as mock:
        environment = {
            "HF_ENDPOINT": mock.url,
            "HF_TOKEN": TOKEN,
            "HF_HOME": tmp_path / "hf",
            "HF_HUB_CACHE": tmp_path / "hf" / "hub",
            "HF_HUB_DISABLE_XET": 1,
            "HF_HUB_DISABLE_TELEMETRY": 1,
            "HF_HUB_OFFLINE": 0,
            "HF_UPDATE_DOWNLOAD_COUNTS": 0,
            "NO_PROXY": "127.0.0.1",
        }
        for name, value in environment.items():
            monkeypatch.setenv(name, str(value))
        monkeypatch.delenv(VIDEOS_ENV_VAR, raising=False)
        # The libraries read the environment once, when they are imported.
        import_time_constants = {
            "ENDPOINT": mock.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": mock.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(environment["HF_HUB_CACHE"]),
            "HF_TOKEN_PATH": str(tmp_path / "hf" / "token"),
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
        }
        for name, value in import_time_constants.items():
            monkeypatch.setattr(constants, name, value)
        for client in (hf_api.api, transformers_hub.hf_api()):
            monkeypatch.setattr(client, "endpoint", mock.url)
        monkeypatch.setattr(socket, "getaddrinfo", _restrict_to_loopback(socket.getaddrinfo))
        monkeypatch.chdir(tmp_path)
        yield mock


def _restrict_to_loopback(getaddrinfo):
    def resolve_loopback(host, *arguments, **options):
        assert host == "127.0.0.1", f"a test resolved the non-loopback host {host}"
        return getaddrinfo(host, *arguments, **options)

    return resolve_loopback


@pytest.fixture(scope="session", autouse=True)
def _transformers_client():
    """Create Transformers' cached Hub client first, so that it does not keep a stopped mock's URL."""
    transformers_hub.hf_api()
