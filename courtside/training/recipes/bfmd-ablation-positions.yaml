# The paper's table 5: RGB and the players' positions.
extends: bfmd-ablation-full
model:
  config:
    inputs: [rgb, positions]
