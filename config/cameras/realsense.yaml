# RealSense with realsense-ros, started with align_depth.enable:=true.
/**:
  ros__parameters:
    color_topic: camera/camera/color/image_raw
    depth_topic: camera/camera/aligned_depth_to_color/image_raw
    camera_info_topic: camera/camera/color/camera_info
    depth_info_topic: camera/camera/aligned_depth_to_color/camera_info
    frame_id: camera_color_optical_frame
