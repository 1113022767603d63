# The default network, trained with the clustering regularizer of Liao et al. (2016).
# It also takes every key of resnet.yaml, with the same defaults.

model: clustered

# Each layer's output is split into rows, and each row is pulled toward its nearest cluster center.
# There is one row for each crop (form `sample`), pixel (`spatial`) or channel of a crop (`channel`).
# The sample and channel forms need one size in crop_sizes.
clustering:
  - {layer: backbone.layer2, form: spatial, clusters: 100, weight: 1.0}
  - {layer: backbone.layer3, form: spatial, clusters: 100, weight: 1.0}
centre_momentum: 0.9  # the fraction of a center that is kept at each step
