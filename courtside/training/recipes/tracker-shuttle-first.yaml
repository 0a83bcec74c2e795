# The first stage of the bundled shuttle tracker. It trains on crops: detection needs only local context.
task: tracking
epochs: 12
batch_size: 32
learning_rate: 4.0e-3
weight_decay: 0.05
schedule: cosine
warmup_steps: 100
max_grad_norm: 10
checkpoint_steps: 2000
data: {crop: 160, repeats: 8, validation_stride: 2}
model:
  config: {targets: [shuttle], image_size: [360, 640], rate_hz: 30, context_frames: 2}
