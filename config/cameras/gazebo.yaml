# Gazebo's rgbd_camera sensor, through ros_gz_bridge.
/**:
  ros__parameters:
    color_topic: rgbd_camera/image
    depth_topic: rgbd_camera/depth_image
    camera_info_topic: rgbd_camera/camera_info
    depth_info_topic: rgbd_camera/camera_info
    frame_id: rgbd_camera/link/rgbd_camera
    # One sensor makes both images.
    registered: true
    use_sim_time: true
