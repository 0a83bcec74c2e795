# All stages at a tiny size, on games that the run renders. It needs no download and trains in minutes on a
# CPU.
extends: nbastream-paper
learning_rate: 3.0e-3
warmup_steps: 20
data:
  render: {games: 7, minutes: 4}
  ball_frames: 800
  ball_repeats: 8
model:
  encoder: null
  generator: null
  picture_size: [360, 640]
  config:
    frame_size: [36, 64]
    crop_size: 32
    width: 64
    cell_width: 8
    vision_config: {model_type: dinov2, hidden_size: 32, num_hidden_layers: 0, num_attention_heads: 2, patch_size: 4, image_size: 32}
    tracker_config: {widths: [16, 16, 24]}
    text_config:
      model_type: llama
      hidden_size: 64
      intermediate_size: 128
      num_hidden_layers: 2
      num_attention_heads: 4
stages:
  ball: {epochs: 4, batch_size: 16, learning_rate: 1.0e-2}
  localizer: {epochs: 40, batch_size: 4}
  semantics: {epochs: 40, batch_size: 16}
  generator: {epochs: 30, batch_size: 8, learning_rate: 3.0e-3, lora: {rank: 0}}
