# The recipe of the shipped ResNet detector. Copy it, change it, and pass the copy to `train`.
# A key that you leave out keeps the value that it has here.

model: resnet
seed: 0

# The backbone's initial weights: a Hugging Face model, a local .safetensors file of a
# torchvision ResNet-18, or null to start from random weights.
pretrained: timm/resnet18.a1_in1k

# An epoch is a fixed number of steps, whatever the size of the data. Each ends in a checkpoint.
epochs: 20
steps_per_epoch: 50
batch_size: 32
learning_rate: 0.003  # the peak, for AdamW: a short warm-up, then a cosine down to zero
optimizer: muon  # for the hidden layers' kernels, at five times that rate; or adamw for everything
weight_decay: 0.05

# This fraction of the objects, rounded down, is held out, and the epoch with the lowest loss on
# them is kept. If no object is held out, the last epoch is kept.
validation_share: 0.1

# Sides of the square crops, in view pixels of 3.3 mm. The steps cycle through this list.
crop_sizes: [64, 96, 80, 128]

# Rendered scenes add other tables, other viewpoints and empty wood grain to the data.
rendered_share: 0.08  # the fraction of all crops
rendered_scenes: 400
