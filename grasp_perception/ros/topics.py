"""The camera's names, as the detector expects them and the replay offers them."""

COLOR = "camera/rgb/image_raw"
DEPTH = "camera/depth_registered/image_raw"
CAMERA_INFO = "camera/rgb/camera_info"
DEPTH_INFO = "camera/depth_registered/camera_info"  # RViz's depth cloud looks for it here
OPTICAL_FRAME = "camera_rgb_optical_frame"
