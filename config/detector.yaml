# The detector's parameters, at their defaults. Copy this file and pass it as params_file:=.
# An empty string leaves a parameter unset.
/**:
  ros__parameters:
    # Whose shipped weights to run: resnet or sparse. resnet if unset.
    detector: ""
    # A file from `grasp_perception train`, in place of the shipped weights.
    weights: ""
    # auto, cpu, cuda or cuda:N. auto takes CUDA if there is one.
    device: auto
    # The sparse detector's search: fast, or exhaustive, which takes an hour a frame.
    search: fast

    # panda, or none for the detector's own rectangles with no size limit or finger check.
    gripper: panda
    # Your hand's widest opening in metres, if it is not a Panda's 0.08.
    max_width: ""

    # The lowest score to publish, from 0 to 1.
    min_score: 0.1
    # The most grasps in one answer.
    max_grasps: 20

    # The most seconds between the stamps of a color image and its depth image.
    max_stamp_gap: 0.05
