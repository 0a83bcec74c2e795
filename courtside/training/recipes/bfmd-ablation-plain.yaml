# The paper's table 4: neither the token refiner nor semantic feedback.
extends: bfmd-ablation-full
model:
  config:
    use_token_refiner: false
    use_semantic_feedback: false
