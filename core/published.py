"""The scaling of the published data files: the m/s that 0 and 1 stand for. The ranges of u are not published."""

GFS_V_RANGE = (-34.006493, 34.886944)
WRF_V_RANGE = (-36.528397, 39.674255)
V_DIFFERENCE_RANGE = (-33.122757, 57.7706)  # WRF v minus GFS v
SCALED_U = "u10_scaled"  # the name of GFS u as stored, in 0..1
