"""The paper's cue extraction with third-party models: a person detector, OC-SORT and a pose model."""
