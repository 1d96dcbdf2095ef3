"""The lecture's samplers, in plain NumPy, which give a second opinion on the other engines."""
