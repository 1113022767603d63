# cell.launch.py task:=shelf. Each key is a launch argument, which the command line overrides.
# Two boards, the back and the sides of the shelf, and then the stand.
fixtures: >-
  box 0.75 0.25 0.29 0.3 0.76 0.02;
  box 0.75 0.25 0.69 0.3 0.76 0.02;
  box 0.91 0.25 0.35 0.02 0.8 0.7;
  box 0.75 0.64 0.35 0.3 0.02 0.7;
  box 0.75 -0.14 0.35 0.3 0.02 0.7;
  box 0.4 -0.55 0.125 0.25 0.25 0.25
row: 0.7 0.25 0.3 -1.5708
objects: 3
place_at: 0.4 -0.55 0.25
view_joints: -0.8 -0.6 0 -2.4 0 2.6 0.785
