"""Where ensemble forecasts meet a model that calibrates them."""
