# The last row of fair_test.yaml's table. It is not tuned here, since its six trials went into the preset.
name: EDSR+
preset: laptop
set:
  data.per_class: 1000
  data.copies: apart
  method.name: edsr-plus
  evaluation.protocol: all-seen
  evaluation.previews: 0
seeds: [10, 11, 12, 13, 14]
