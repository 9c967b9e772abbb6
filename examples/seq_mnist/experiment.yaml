# Table 4 of Buzzega et al. (NeurIPS 2020), with a row for a plug-in. docs/results.md has the result.
name: Sequential MNIST
preset: seq-mnist
plugins: [class_means.py]
set:
  data.source: mnist # or the path of an .npz with x_train, y_train, x_test and y_test
  method.memory: 200
grid:
  method.name: [finetune, lwf, si, agem, icarl, er, der, derpp, class-means]
seeds: [0, 1, 2, 3, 4]
