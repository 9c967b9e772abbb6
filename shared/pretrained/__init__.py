"""Pretrained weights: where they lie and which images they take. No torch here, so that a plan can check them."""
