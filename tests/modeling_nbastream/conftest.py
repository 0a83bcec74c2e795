from tests.utils.nba_fixtures import (  # noqa: F401
    chat_model_directory,
    commentator,
    release_directory,
    unset_videos_variable,
)
