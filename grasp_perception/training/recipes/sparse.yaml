# The recipe of the shipped sparse detector. Copy it, change it, and pass the copy to `train`.
# A key that you leave out keeps the value that it has here.

model: sparse
seed: 0

dictionary: nkm  # odl-0, odl-1, gsvq, nkm, rp or r
coder: natural   # lars, mlars, omp, momp, st or natural
atoms: 300
patches: 100000  # how many patches the whitening and the dictionary are learned from
whiten: true
patch_stride: 2  # 1 codes all 361 patches of a rectangle; 2 codes 100, 3 codes 49, 6 codes 16

penalty: 1.5    # on the codes' l1 norm, for odl-1, lars and mlars
nonzeros: 5     # the most nonzero entries in a code, for odl-0, omp and momp
threshold: 0.5  # for st

svm_c: 1
context: 0.5  # the prefilter's weight in the score; with 0, only the dictionary's SVM counts
epochs: 1  # rounds of hard negative mining: searching every frame for the SVM's false positives
mirror: true  # also learn from the mirror image of each frame

# Rendered scenes add other tables, other viewpoints and empty wood grain to the data.
rendered_scenes: 24
