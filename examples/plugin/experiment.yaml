# retentia run experiment.yaml --out results
name: Anchored against three baselines
preset: demo
plugins: [anchored.py]
set:
  train.epochs: 6
grid:
  method.name: [anchored, finetune, cassle, edsr]
seeds: [0, 1, 2]
tune:
  trials: 4
slurm:
  partition: gpu
  gpus: 1
  time: 2:00:00
