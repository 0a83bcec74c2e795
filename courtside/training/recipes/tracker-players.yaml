# The bundled tracker of both players' feet, which also classifies a frame as a court view or not.
extends: tracker-shuttle-first
epochs: 12
batch_size: 16
data: {crop: null, repeats: 4, validation_stride: 1}
model:
  config: {targets: [top, bottom], image_size: [216, 384], rate_hz: 10, context_frames: 1, judges_view: true}
