"""One module for each thing that a user does. Nothing here knows pytest or the command line."""
