import pytest

from tests.utils.simulated_broadcast import write_game_files


@pytest.fixture(scope="session")
def game(tmp_path_factory):
    return write_game_files(tmp_path_factory.mktemp("game"))
