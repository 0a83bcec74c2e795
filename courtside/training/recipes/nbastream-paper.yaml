# The complete streaming model, sized for NBA_Streaming. The schedule is ours; the paper has none.
task: live-commentary
learning_rate: 1.0e-3
weight_decay: 0.05
schedule: cosine
warmup_steps: 100
max_grad_norm: 1
checkpoint_steps: 2000
stages:
  ball: {epochs: 10, batch_size: 32, learning_rate: 4.0e-3, max_grad_norm: 10}
  localizer: {epochs: 20, batch_size: 16}
  semantics: {epochs: 30, batch_size: 64}
  generator: {epochs: 2, batch_size: 16, learning_rate: 5.0e-4, lora: {rank: 16, alpha: 32}}
