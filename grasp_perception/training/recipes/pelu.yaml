# thesis_resnet with the parametric ELU in place of batch norm and ReLU.
# It takes every key of thesis_resnet.yaml, with the same defaults.

model: pelu
