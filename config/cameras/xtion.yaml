# ASUS Xtion or PrimeSense Carmine with openni2_camera.
/**:
  ros__parameters:
    color_topic: camera/rgb/image_raw
    depth_topic: camera/depth/image_raw
    camera_info_topic: camera/rgb/camera_info
    depth_info_topic: camera/depth/camera_info
    frame_id: camera_rgb_optical_frame
