# For about ten hours of 360p video on a CPU: the first four blocks of DINOv2-small, and templates.
extends: nbastream-paper
learning_rate: 3.0e-3
data: {ball_frames: 1600}
model:
  generator: null
  picture_size: [360, 640]
  config:
    vision_config: {num_hidden_layers: 4}
    tracker_config: {widths: [16, 24, 32]}
    frame_size: [42, 84]
    pool_grid: 3
    width: 128
    cell_width: 16
    picture_dropout: 0.3
stages:
  ball: {epochs: 4, learning_rate: 8.0e-3}
  localizer: {epochs: 10, batch_size: 4}
  semantics: {epochs: 50, batch_size: 32, keep: last}
