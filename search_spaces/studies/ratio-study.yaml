description: How many rotated copies are enough? (viewpoint paper, section 5.3 and Figure 6)

settings:
  model: transformer
  condition: T2
  split: clip
  folds: 10
  epochs: 100
  batch_size: 16
  lr: 1e-3
grid:
  dataset: [msr-action3d, utkinect, florence3d, h36m, gait]
  ratio: [0, 1, 2, 3, 5, 7, 10, 15, 20]
test_sets: [original, view-normalized, rotated]
sufficient: {axis: ratio, test_set: rotated, margin: 2}
figures: [ratio-curve]

profiles:
  demo:
    settings: {folds: 6, epochs: 30, lr: 2e-3, model.width: 32, model.layers: 2, model.heads: 2}
    grid:
      ratio: [0, 1, 3, 7]
