# The last stage, initialized from the second. Large crops with few shuttles restore a realistic prior.
extends: tracker-shuttle-pasted
epochs: 8
batch_size: 12
learning_rate: 1.2e-3
data: {crop: 320, pasted: 1, repeats: 1}
