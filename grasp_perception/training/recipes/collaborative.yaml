# The default network with collaborative blocks between three task heads: grasp confidence,
# rectangle geometry and, for frames with <name>objects.png, the object mask.
# It takes every key of resnet.yaml, with the same defaults.

model: collaborative
