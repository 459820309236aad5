"""Running a sweep on a cluster or a cloud, through their own launchers."""
