# The default network, trained with the clustering regulariser.
# It also takes every key of resnet.yaml, with the same defaults.

model: clustered

# Each layer's output is cut into rows, and each row is pulled toward its nearest centre.
#   sample: a row a crop.  spatial: a row a pixel.  channel: a row a channel of a crop.
# The sample and channel forms need one size in crop_sizes.
clustering:
  - {layer: backbone.layer2, form: spatial, clusters: 100, weight: 1.0}
  - {layer: backbone.layer3, form: spatial, clusters: 100, weight: 1.0}
centre_momentum: 0.9  # the share of a centre that is kept at each step
