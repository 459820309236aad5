"""The figures that a study can ask for. Each is a function of a `Scene` that yields (name, figure) pairs."""

FIGURES = {
    "ratio-curve": "accuracy:ratio_curve",
    "bars": "accuracy:bars",
    "axis-effects": "accuracy:axis_effects",
    "learning-curves": "training:learning_curves",
    "confusion": "training:confusion",
    "search-history": "search:history",
    "search-importances": "search:importances",
    "facing-density": "method:facing_density",
    "preprocessing": "method:preprocessing",
    "rotations": "method:rotations",
    "tsne": "inside:tsne",
    "attention": "inside:attention",
    "drop-bars": "robustness:drop_bars",
    "kiviat": "robustness:kiviat",
    "strength-curve": "robustness:strength_curve",
    "corruptions": "denoising:corruptions",
    "denoising": "denoising:denoising",
}
# What every report shows after the study's own figures.
IN_EVERY_REPORT = ("axis-effects", "learning-curves", "confusion", "search-history", "search-importances")
