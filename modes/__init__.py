"""One file per `mode=`: the only place where `data` meets `model`."""
