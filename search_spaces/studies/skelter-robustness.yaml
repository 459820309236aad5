description: SKELTER, nine other methods and an untrained encoder under seven perturbations and both protocols (SKELTER paper, Table 1; Figures 2, 3 and 5)

settings: {normalization: unit-range, window: 100, padding: loop, split: published, seeds: 3, epochs: 100}
grid:
  dataset: [ntu60, ntu120, msr-action3d, utkinect]
  model: [untrained, longt-gan, ms2l, pc, pcrp, as-cal, ae-l, crossclr, isc, aimclr, skelter]
  corruption: [clean, GN, JO, JR, LR, AR, SHR, SUB]
# On a few hundred clips, the paper's 100 epochs are 500 steps, and a queue of keys would hold each clip many times.
per_dataset:
  msr-action3d: {epochs: 600, model.queue: 256}
  utkinect: {epochs: 600, model.queue: 128, split: subject, folds: 5}
test_sets: [original, GN, JO, JR, LR, AR, SHR, SUB]
table: {rows: [corrupted, model], baseline: {model: untrained}, drop_from: original, protocols: true}
figures: [drop-bars, corruptions, denoising]

profiles:
  demo:
    settings: {window: 12, sampling: resize, split: published, folds: 3, seeds: null, steps: 30, batch_size: 16, lr: 3e-3, model.queue: 64}
    grid: {corruption: [clean, GN, JR, AR]}
    test_sets: [original, GN, JR, AR]
    together:
      - - {model: untrained, model.width: 16, model.heads: 1, model.layers: 1}
        - {model: longt-gan, model.width: 16, model.layers: 1}
        - {model: ms2l, model.width: 8, model.layers: 1, model.hidden: 16}
        - {model: pc, model.width: 8, model.layers: 1}
        - {model: pcrp, model.width: 16, model.layers: 1, model.clusters: 10}
        - {model: as-cal, model.width: 16, model.layers: 1}
        - {model: ae-l, model.width: 2, model.latent: 16}
        - {model: crossclr, model.width: 1, model.layers: 2, model.kernel: 3}
        - {model: isc, model.width: 8, model.layers: 1, model.partner_width: 4, model.partner_layers: 2}
        - {model: aimclr, model.width: 1, model.layers: 2, model.kernel: 3}
        - {model: skelter, model.width: 16, model.heads: 1, model.layers: 1}
  # SKELTER at the paper's size, and the comparators narrower.
  reduced:
    together:
      - - {model: untrained}
        - {model: longt-gan, model.width: 64}
        - {model: ms2l, model.width: 64, model.hidden: 256}
        - {model: pc, model.width: 64}
        - {model: pcrp, model.width: 128}
        - {model: as-cal, model.width: 128}
        - {model: ae-l, model.width: 8, model.latent: 256}
        - {model: crossclr, model.width: 8}
        - {model: isc, model.width: 64, model.partner_width: 16}
        - {model: aimclr, model.width: 8}
        - {model: skelter}
  # Everything narrow and short, for a laptop. In so few steps a falling rate would leave SKELTER at the mean pose.
  small:
    settings:
      {window: 12, sampling: resize, steps: 200, batch_size: 16, optimizer: adam, weight_decay: 0, lr: 3e-3, schedule: constant,
       dropout: 0, condition: T0, model.momentum: 0.99, model.queue: 128}
    together:
      - - {model: untrained, model.width: 32, model.heads: 2, model.layers: 1}
        - {model: longt-gan, model.width: 16, model.layers: 1}
        - {model: ms2l, model.width: 16, model.layers: 1, model.hidden: 32}
        - {model: pc, model.width: 16, model.layers: 1}
        - {model: pcrp, model.width: 32, model.layers: 1, model.clusters: 30}
        - {model: as-cal, model.width: 32, model.layers: 1}
        - {model: ae-l, model.width: 2, model.latent: 32}
        - {model: crossclr, model.width: 1, model.layers: 2, model.kernel: 3}
        - {model: isc, model.width: 16, model.layers: 1, model.partner_width: 4, model.partner_layers: 2}
        - {model: aimclr, model.width: 2, model.layers: 2, model.kernel: 3}
        - {model: skelter, model.width: 32, model.heads: 2, model.layers: 1}
