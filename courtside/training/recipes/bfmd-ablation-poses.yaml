# The paper's table 5: RGB and the players' poses.
extends: bfmd-ablation-full
model:
  config:
    inputs: [rgb, poses]
