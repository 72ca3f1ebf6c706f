# The paper's Yangtze River delta.
box: [117.0, 123.5, 29.0, 34.5]
