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

    # panda, robotiq_2f85, robotiq_2f140, or a YAML file of your hand's dimensions.
    # none gives the detector's own rectangles, with no size limit or collision check.
    gripper: panda
    # Your hand's widest opening in metres, if it is not the gripper's.
    max_width: ""

    # A box that grasps must lie in, in metres in the camera's optical frame, as the least x, y
    # and z and then the greatest: [-0.3, -0.2, 0.4, 0.3, 0.2, 1.0]. Give each a decimal point.
    workspace: ""
    # An image that is nonzero where a wrist camera sees its own fingers.
    self_mask: ""

    # The lowest score to publish: the chance, from 0 to 1, that a simulated pick succeeds.
    min_score: 0.1
    # The most grasps in one answer.
    max_grasps: 20

    # The most seconds between the stamps of a color image and its depth image.
    max_stamp_gap: 0.05
