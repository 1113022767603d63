# The detector's parameters, at their defaults. Copy this file and pass it as params_file:=.
# An empty string leaves a parameter unset.
/**:
  ros__parameters:
    # kinect_v1, kinect_v2, azure_kinect, xtion, realsense, orbbec, zed, oak, zivid, gazebo,
    # isaac_sim, or a file like theirs.
    # Add any camera parameter of docs/settings.md, such as max_stamp_gap, to override it.
    camera: ""
    # More cameras that see the scene, by their topics' namespaces: ["/right", "/top realsense"].
    other_cameras: ""
    # The QoS of the camera's subscriptions: reliable, best_effort, or auto to follow the publishers.
    reliability: auto
    # Seconds without an image before the camera counts as off.
    silence_timeout: 3.0

    # The detector whose shipped weights to run: resnet or sparse. resnet if unset.
    # none finds grasps from depth alone.
    detector: ""
    # A file from `grasp_perception train` or `export`, in place of the shipped weights.
    weights: ""
    # A model from `grasp_perception train quality`, in place of the shipped one.
    quality: ""
    # A model from `grasp_perception train suction`, in place of the shipped one.
    suction: ""
    # A SigLIP model for choosing by words: a folder, or a name on the Hugging Face hub.
    text_model: ""
    # Words that name an object. Only that object gets grasps.
    text: ""
    # auto, cpu, cuda or cuda:N. auto takes CUDA if there is one.
    device: auto
    # The maximum number of threads in each library's pool. If unset, the libraries choose.
    threads: ""
    # The sparse detector's search: fast, or exhaustive, which takes many minutes a frame.
    search: fast

    # panda, robotiq_2f85, robotiq_2f140, cup_20, cup_40, robotiq_epick or a YAML file.
    # Join several tools by +.
    # none gives the detector's own rectangles, with no size limit or collision check.
    gripper: panda
    # Your hand's widest opening in meters, if it is not the gripper's.
    max_width: ""

    # A box that grasps must lie in, in meters, as the minimum x, y, z and then the maximum:
    # [-0.3, -0.2, 0.4, 0.3, 0.2, 1.0]. Give each a decimal point.
    workspace: ""
    # Upright things that the hand must miss, seen or not: ["tote x y z length width height yaw"],
    # from the middle of its floor, or ["box x y z length width height yaw"], from its center.
    obstacles: ""
    # The true z of the table or the tote's floor, in meters. Depth's scale is corrected to it.
    support_height: ""
    # above, side, any, or auto for grasps from the side only if there is no good one from above.
    approach_from: auto
    # Your own direction for the hand's approach, in place of approach_from: [0.0, 0.0, -1.0].
    approach_direction: ""
    # The largest angle between an approach and that direction, in radians.
    approach_cone: 0.52
    # The TF frame of workspace, obstacles, support_height and approach_direction.
    # The optical frame if unset.
    workspace_frame: ""
    # An image that is nonzero where a wrist camera sees its own fingers.
    self_mask: ""
    # Leave the robot's moving links out, by /robot_description and TF.
    robot_filter: true
    # Points within this many meters of a moving link count as the robot.
    robot_padding: 0.01
    # The checks of the input to overrule, such as ["depth_unit"]. A refusal names its check.
    skip_checks: ""

    # The lowest score to publish: the chance, from 0 to 1, that a simulated pick succeeds.
    min_score: 0.5
    # The maximum number of grasps in one answer.
    max_grasps: 20
    # Scales the number of poses that are tried, and their time.
    effort: 1.0

    # The TF frame of the poses. The camera's optical frame if unset.
    target_frame: ""
    # A fixed TF frame whose +z is up. If unset, the node looks for one. With none, it never does.
    world_frame: ""
    # How long to wait for a frame's transform, in seconds.
    tf_timeout: 0.2
    # Broadcast the best grasp as the TF frame grasp_detector/best_grasp.
    publish_tf: false

    # How many earlier views of a wrist camera to use.
    recent_views: 0
    # Seconds for which such a view, or a frame of another camera, is used.
    max_view_age: 10.0

    # Keep a grasp's pose while the scene around it is unchanged.
    hold_grasps: true
    # Go on from the last frame's result, which is much faster.
    warm_start: true
    # Skip frames while there is no mask on ~/mask.
    require_mask: false
    # Seconds after which a mask or a segmentation gives no grasp.
    mask_timeout: ""

    # What a job may do on ~/next_action: push an object that has no grasp, pick what is in the way
    # of a chosen object, and end with grips below min_score that are unlikely to touch.
    pushes: true
    set_aside: false
    doubtful_grips: true
    # The score that a job gives up to keep its tool.
    tool_change_cost: 0.0

    # Detect only when a service asks.
    on_demand: false
    # For a triggered camera: a call may use a frame from up to this many seconds before it.
    max_frame_age: 0.0
    # How long a service waits for a frame, in seconds.
    frame_timeout: 5.0
    # The frame folder that ~/save_frame adds to.
    save_folder: ~/grasp_frames
    # A folder to log the picks on ~/outcome in. If unset, none are.
    pick_log: ""
    # Beyond this size, the oldest picks are deleted.
    pick_log_megabytes: 2000.0
