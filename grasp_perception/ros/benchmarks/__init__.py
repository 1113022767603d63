"""What `pace`, `soak` and the results page measure the detector node with."""
