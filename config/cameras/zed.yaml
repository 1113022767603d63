# Stereolabs ZED with zed-ros2-wrapper 5.1 or later.
/**:
  ros__parameters:
    color_topic: zed/zed_node/rgb/color/rect/image
    depth_topic: zed/zed_node/depth/depth_registered
    camera_info_topic: zed/zed_node/rgb/color/rect/camera_info
    depth_info_topic: zed/zed_node/depth/camera_info
    frame_id: zed_left_camera_frame_optical
    # Its clouds are in zed_left_camera_frame, whose x points forward.
    optical_frame: zed_left_camera_frame_optical
    # Both images are the left camera's, rectified.
    registered: true
    rectified: true
