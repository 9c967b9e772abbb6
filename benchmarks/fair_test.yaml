# EDSR+'s rivals, which take hours on a CPU. docs/results.md has the commands and the table.
name: Four methods, tuned alike
preset: laptop
set:
  data.per_class: 1000
  data.copies: apart
  evaluation.protocol: all-seen
  evaluation.previews: 0
grid:
  method.name: [lump, edsr, er, osiris]
seeds: [10, 11, 12, 13, 14]
tune:
  trials: 6
  stop_early: true
