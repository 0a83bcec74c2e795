# The bundled captioner: a small model whose only inputs are tracks.
task: shot-captioning
epochs: 26
batch_size: 64
learning_rate: 3.0e-3
weight_decay: 0.2
schedule: cosine
warmup_steps: 100
max_grad_norm: 1
checkpoint_steps: 2000
# The validation loss rises with confidence while accuracy still improves.
keep: last
data:
  track_noise: true
  # Foot and shuttle positions do not determine the hand.
  pose_phrases: [" on the forehand", " on the backhand"]
model:
  preset: starter
  backbone: null
  tokenizer: captions
  cue_window_s: [-0.8, 1.4]
  # Track noise already drops inputs. The shot type is one token of many, so its loss is weighted higher.
  config: {modality_dropout: 0, semantic_loss_type: endpoint_mean, semantic_loss_weight: 5}
