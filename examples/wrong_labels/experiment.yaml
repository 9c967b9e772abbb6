# PuriDivER against the rival of its paper (Bang et al., CVPR 2022), on MNIST. docs/results.md has the result.
name: Wrong labels on MNIST
preset: seq-mnist
set:
  data.source: mnist # or the path of an .npz with x_train, y_train, x_test and y_test
  data.task_overlap: 0.1
  method.memory: 500
  method.memory_epochs: 255
  train.batch_size: 64
  train.momentum: 0.9
  # A strong view and a weak one, which leave a digit as it reads.
  augment.kind: full
  augment.crop: 0.7
  augment.replay_crop: 0.9
  augment.flip: 0
  augment.jitter: 0
  augment.grey: 0
grid:
  data.label_noise: [0.2, 0.4, 0.6]
  method.name: [reservoir, puridiver]
seeds: [0, 1, 2]
