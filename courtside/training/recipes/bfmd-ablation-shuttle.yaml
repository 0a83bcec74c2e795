# The paper's table 5: RGB and the shuttle's track.
extends: bfmd-ablation-full
model:
  config:
    inputs: [rgb, shuttle]
