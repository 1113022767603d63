# Kinect v1 (Xbox 360) with kinect_ros2.
/**:
  ros__parameters:
    color_topic: kinect/image_raw
    depth_topic: kinect/depth/image_raw
    camera_info_topic: kinect/camera_info
    depth_info_topic: kinect/depth/camera_info
    frame_id: kinect_rgb
    # The driver does not register depth, and publishes no TF. This is the nominal baseline.
    registered: false
    depth_offset: [-0.025, 0.0, 0.0]
    # Its color images all have the stamp zero.
    pair_by: arrival
