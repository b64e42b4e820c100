"""Grade submissions as nbgrader does, without its database. This runs the students' code."""
