"""Where paired coarse and fine data meet a downscaling model."""
