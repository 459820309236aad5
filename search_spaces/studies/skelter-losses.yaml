description: SKELTER's four losses on clean, rotated and reversed clips (SKELTER paper, Table 2 and Figure 4)

settings: {model: skelter, normalization: unit-range, window: 100, padding: loop, split: published, seeds: 3, epochs: 100}
grid:
  dataset: [ntu60, ntu120, msr-action3d, utkinect]
  probe_on: [null, ROT]  # the paper leaves open whether the classifier sees turned clips; one training serves both
  loss: [mse, mse+rot, mse+triplet, mse+rot+triplet]
include:
  - {loss: mse+rot, rot_weight: 0}  # the control: rotated data, and no loss on the heads
  - {model: untrained}
# On a few hundred clips, the paper's 100 epochs are 500 steps and teach nothing.
per_dataset:
  msr-action3d: {epochs: 600}
  utkinect: {epochs: 600, split: subject, folds: 5}
test_sets: [original, ROT, RM]
table: {baseline: {model: untrained}, drop_from: original}
figures: [kiviat, drop-bars]

profiles:
  demo:
    settings: {window: 24, split: published, seeds: 4, epochs: 200, batch_size: 32, lr: 3e-3, model.width: 32, model.heads: 2, model.layers: 1}
  # For a CPU. A decoder that sees each frame's feature only copies clean clips, and the encoder then gains nothing.
  small:
    settings:
      {window: 16, sampling: resize, steps: 4000, batch_size: 32, lr: 2e-3, schedule: cosine, model.width: 64, model.heads: 2,
       model.layers: 1, model.decode: pooled}
