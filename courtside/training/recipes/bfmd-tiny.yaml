# A tiny model on footage that the run renders. It needs no download and trains in minutes on a CPU.
task: shot-captioning
epochs: 12
batch_size: 32
learning_rate: 2.0e-3
schedule: cosine
warmup_steps: 40
max_grad_norm: 1
data:
  render: {matches: 10, rallies: 20, width: 320}
model:
  preset: fast
  backbone: null
  tokenizer: captions
  config:
    keep_ratio: 0.05
    fusion_heads: 4
    modality_dropout: 0.3
    # The loss with which this recipe was tuned and scored.
    semantic_loss_type: endpoint_mean
    semantic_loss_weight: 3
    vision_config:
      image_size: [144, 256]
      patch_size: 16
      hidden_size: 96
      num_hidden_layers: 2
      num_attention_heads: 4
      intermediate_size: 192
    text_config:
      decoder_layers: 2
      decoder_attention_heads: 4
      decoder_ffn_dim: 192
      max_position_embeddings: 48
      init_std: 0.07
      dropout: 0
