"""The `live-commentary` task: the streaming model's training stages."""
