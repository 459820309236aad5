description: One arm under the three splits, to show how much the split alone moves the result

settings: {model: transformer, condition: T2, ratio: 7, epochs: 20}
grid:
  dataset: [msr-action3d, utkinect, florence3d, h36m, gait]
  split: [window, clip, subject]
# Windows short enough that most clips give several; with one each, the window split would be the clip split.
per_dataset:
  msr-action3d: {window: 12}
  utkinect: {window: 10}
  florence3d: {window: 8}
  gait: {window: 30}
test_sets: [original, rotated]
figures: [bars]

profiles:
  demo:
    settings: {folds: 5, epochs: 6, window: 8, lr: 3e-3, model.width: 32, model.layers: 2, model.heads: 2}
