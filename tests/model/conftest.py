from kmcast.model.device import import_paddle

import_paddle()  # with the product's settings, before any test imports it plainly
