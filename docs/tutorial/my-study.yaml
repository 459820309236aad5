description: My model against the built-in Conv1D, with and without rotated copies

settings:
  dataset: recordings/dataset.yaml
  transform: my_model.py:resize
  condition: T2
  folds: 5
  epochs: 15
  lr: 3e-3
grid:
  model: [my_model.py:SmallNet, conv1d]
  ratio: [0, 3]
test_sets: [original, rotated]
figures: [bars]
