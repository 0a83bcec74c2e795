from tests.utils.pipeline_fixtures import commentator_directory, video

__all__ = ["commentator_directory", "video"]
