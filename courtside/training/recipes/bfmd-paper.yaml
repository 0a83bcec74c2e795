# BFMD's full model with the paper's settings, and modality dropout so that it also works without cues.
task: shot-captioning
model:
  preset: paper
  backbone: MCG-NJU/videomae-base
  tokenizer: google-bert/bert-base-uncased
data:
  discipline: singles
