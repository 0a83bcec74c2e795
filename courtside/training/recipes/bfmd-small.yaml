# A pretrained backbone and a short decoder, for a few hundred shots on a CPU.
extends: bfmd-fast
epochs: 20
learning_rate: 3.0e-4
schedule: cosine
warmup_steps: 20
max_grad_norm: 1
model:
  backbone: facebook/dinov2-small
  config:
    # The loss with which this recipe was tuned and scored.
    semantic_loss_type: endpoint_mean
    semantic_loss_weight: 1
    text_config: {decoder_layers: 2, decoder_ffn_dim: 1024}
