# The bundled hit spotter.
task: hit-spotting
epochs: 70
batch_size: 32
learning_rate: 3.0e-3
weight_decay: 0.05
schedule: cosine
warmup_steps: 100
max_grad_norm: 1
checkpoint_steps: 2000
data:
  # Oversample the few rallies tracked by the bundled tracker: only they contain its real errors.
  repeats: {"00": 4, Rendered: 3}
