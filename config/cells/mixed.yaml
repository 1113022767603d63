# cell.launch.py task:=mixed. Each key is a launch argument, which the command line overrides.
tote: 0.5 0 0.02 0.44 0.33 0.12 -1.5708
fixtures: tote 0.15 0.52 0.02 0.34 0.3 0.08 0
objects: 10
wide: 3
gripper: panda+cup_20
cup_origin: 0.205 -0.205 -0.03 0 1.5708 -0.7854
cup_links: cup
max_attempts: 24
# Over the second tote, where the arm does not hide the first.
view_joints: 1.29 0.17 0 -1.93 0 2.1 0.785
drop_joints: 1.29 0.17 0 -1.93 0 2.1 0.785
