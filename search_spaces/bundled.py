"""The studies that ship with skelopt."""

from pathlib import Path


def bundled_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted((Path(__file__).parent / "studies").glob("*.yaml"))}
