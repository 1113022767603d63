# The thesis's baseline: AlexNet on red, green and depth.
# It also takes every key of thesis_resnet.yaml, with the same defaults.

model: alexnet

# torchvision's ImageNet weights, a local .safetensors file of them, or null. Where torchvision
# cannot download, training warns and starts from scratch.
pretrained: torchvision
learning_rate: 0.0003
