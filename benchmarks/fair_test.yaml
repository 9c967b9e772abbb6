# EDSR+ under a fair test, which takes hours on a CPU: retentia run benchmarks/fair_test.yaml --out RESULTS
name: EDSR+ against four others, tuned alike
preset: laptop
set:
  evaluation.protocol: all-seen
  evaluation.previews: 0
grid:
  method.name: [lump, edsr, er, osiris, edsr-plus]
seeds: [10, 11, 12, 13, 14]
tune:
  trials: 6
  stop_early: true
