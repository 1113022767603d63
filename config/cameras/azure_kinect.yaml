# Azure Kinect with Azure_Kinect_ROS_Driver.
/**:
  ros__parameters:
    color_topic: rgb/image_raw
    depth_topic: depth_to_rgb/image_raw
    camera_info_topic: rgb/camera_info
    depth_info_topic: depth_to_rgb/camera_info
    frame_id: rgb_camera_link
