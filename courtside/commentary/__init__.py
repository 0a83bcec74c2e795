"""Basketball commentary from a play-by-play log (`from_log`) or from video frames only (`live`)."""
