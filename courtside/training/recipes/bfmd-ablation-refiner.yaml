# The paper's table 4: the token refiner, without semantic feedback.
extends: bfmd-ablation-full
model:
  config:
    use_semantic_feedback: false
