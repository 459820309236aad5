description: SKELTER and the nine methods that its paper compares, each against its own encoder untrained

settings: {split: published, folds: 5, seeds: null}
grid:
  dataset: [ntu60, ntu120, n-ucla]
  model: [longt-gan, ms2l, pc, pcrp, as-cal, ae-l, crossclr, isc, aimclr, skelter]
  probe: [linear, neighbour]
include: [{method: untrained}]
table: {rows: [model, method], columns: [test_set, probe], baseline: {method: untrained}}

profiles:
  demo:
    settings: {window: 12, sampling: resize, folds: 3, steps: 30, batch_size: 16}
    together:
      - - {model: longt-gan, model.width: 16, model.layers: 1}
        - {model: ms2l, model.width: 8, model.layers: 1, model.hidden: 16}
        - {model: pc, model.width: 8, model.layers: 1}
        - {model: pcrp, model.width: 16, model.layers: 1, model.clusters: 10}
        - {model: as-cal, model.width: 16, model.layers: 1, model.queue: 64}
        - {model: ae-l, model.width: 2, model.latent: 16}
        - {model: crossclr, model.width: 1, model.layers: 2, model.kernel: 3, model.queue: 64}
        - {model: isc, model.width: 8, model.layers: 1, model.queue: 64, model.partner_width: 4, model.partner_layers: 2}
        - {model: aimclr, model.width: 1, model.layers: 2, model.kernel: 3, model.queue: 64}
        - {model: skelter, model.width: 16, model.heads: 1, model.layers: 1}
  # P&C as in its authors' log on N-UCLA, whose last entry is at step 3,200. The median clip has 31 frames.
  pc-ucla:
    settings: {normalization: box, condition: aligned, sampling: resize, window: 32, steps: 3200}
    grid: {dataset: [n-ucla], model: [pc]}
  # The same at an eighth of the width. Under Adam, a layer of that width learns as fast at eight times the rate.
  pc-ucla-narrow:
    settings: {normalization: box, condition: aligned, sampling: resize, window: 32, seeds: 1, model.width: 128, lr: 8e-4}
    grid: {dataset: [n-ucla], model: [pc], steps: [400, 800, 1600, 3200]}
  # For a thousand clips on a CPU. In so few steps, Adam and a momentum of 0.99 stand in for the papers' SGD and 0.999.
  small:
    settings:
      {window: 16, sampling: resize, normalization: box, condition: aligned, batch_size: 32, optimizer: adam, lr: 2e-3,
       weight_decay: 0, schedule: cosine, dropout: 0, model.momentum: 0.99, model.queue: 256}
    together:
      - - {model: longt-gan, steps: 500, model.width: 64, model.layers: 1}
        - {model: ms2l, steps: 500, model.width: 32, model.layers: 1, model.hidden: 128}
        - {model: pc, steps: 800, model.width: 64, model.layers: 1}
        - {model: pcrp, steps: 500, model.width: 128, model.layers: 1, model.clusters: 40}
        - {model: as-cal, steps: 1000, model.width: 64, model.layers: 1}
        - {model: ae-l, steps: 400, model.width: 4, model.latent: 64}
        - {model: crossclr, steps: 300, model.width: 2, model.layers: 2, model.kernel: 5}
        - {model: isc, steps: 500, model.width: 32, model.layers: 1, model.partner_width: 8, model.partner_layers: 2}
        - {model: aimclr, steps: 400, model.width: 2, model.layers: 2, model.kernel: 5}
        - {model: skelter, steps: 1000, model.width: 64, model.heads: 2, model.layers: 1}
