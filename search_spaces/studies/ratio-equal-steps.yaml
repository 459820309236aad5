description: The ratio study with every arm trained equally long, since more copies at equal epochs is also more training
extends: ratio-study

grid:
  ratio: [0, 1, 2, 3, 5, 7, 10, 15, 20, inf]
# Roughly what 100 epochs at ratio 7 come to on each dataset.
settings: {steps: 9000}
per_dataset:
  msr-action3d: {steps: 24600}
  florence3d: {steps: 9700}
  h36m: {steps: 230000}
  gait: {steps: 330000}

profiles:
  demo:
    settings: {folds: 4, steps: 600, lr: 3e-3, model.width: 32, model.layers: 2, model.heads: 2}
    grid:
      ratio: [0, 1, 7, inf]
