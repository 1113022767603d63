"""MoveIt 2: the detector's grasp service, and the arm that the pick node moves."""
