# Orbbec with OrbbecSDK_ROS2. Without depth_registration:=true, its TF registers depth.
/**:
  ros__parameters:
    color_topic: camera/color/image_raw
    depth_topic: camera/depth/image_raw
    camera_info_topic: camera/color/camera_info
    depth_info_topic: camera/depth/camera_info
    frame_id: camera_color_optical_frame
