"""From stored samples to a network's inputs, a whole batch at a time, on the device.

Each sample's random choices are drawn on the host, where they cost next to nothing. The views are then the same on
every device, and a step never waits for the GPU to say what it drew.
"""
