# Luxonis OAK with depthai_ros_driver 3.
/**:
  ros__parameters:
    color_topic: oak/rgb/image_raw
    depth_topic: oak/stereo/image_raw
    camera_info_topic: oak/rgb/camera_info
    depth_info_topic: oak/stereo/camera_info
    frame_id: oak_rgb_camera_optical_frame
    # The camera undistorts the color image itself, despite the topic's name.
    rectified: true
