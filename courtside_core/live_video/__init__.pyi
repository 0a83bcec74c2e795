from .reader import sampled_frames as sampled_frames
