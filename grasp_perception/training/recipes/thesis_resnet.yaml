# The residual network of Trottier's thesis, section 5.2.3. Copy this, change it, and pass the copy
# to `train`. A key that you leave out keeps the value that it has here.

model: thesis_resnet
seed: 0
pretrained: null  # it has no ImageNet weights; see --init

# resnet.yaml explains these keys. They give 141,600 crops, as many as the thesis trained on.
epochs: 59
steps_per_epoch: 150
batch_size: 16
learning_rate: 0.002
optimizer: adamw
weight_decay: 0.05
validation_share: 0.1
rendered_share: 0
rendered_scenes: 0

# With `objects`, crops are taken where height or color suggests an object, as in detection.
# With `image`, they are taken around the middle of the image, as in the thesis.
crop_centre: objects
max_rotation_degrees: 180  # of a crop, either way; the thesis has 15

# With 2, the network works at twice the resolution and has more blocks. It trains a third as fast.
# alexnet ignores this.
stem_stride: 4
