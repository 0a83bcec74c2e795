from .video.reader import Video as Video
from .video.reader import read_frames as read_frames
