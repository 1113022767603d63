"""What takes hold of things. `contract.py` says what the planner needs of a tool."""
