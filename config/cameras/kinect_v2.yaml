# Kinect v2 (Xbox One) with kinect2_bridge, at 960x540.
/**:
  ros__parameters:
    color_topic: kinect2/qhd/image_color_rect
    depth_topic: kinect2/qhd/image_depth_rect
    camera_info_topic: kinect2/qhd/camera_info
    depth_info_topic: kinect2/qhd/camera_info
    frame_id: kinect2_rgb_optical_frame
    # The calibration keeps the raw lens's distortion beside these rectified images.
    rectified: true
