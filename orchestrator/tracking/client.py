"""Where MLflow's records go, and a client for them that sends nothing anywhere else."""

import logging
import os
import secrets
from typing import Any

from orchestrator.store.files import Files

DATABASE = "mlflow.db"
# Left alone, MLflow sends telemetry, fetches a model catalogue, and waits four minutes for a dead server.
QUIET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}
IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}


def external_uri() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def tracking_uri(files: Files) -> str:
    return external_uri() or f"sqlite:///{(files.local / DATABASE).as_posix()}"


def is_server(uri: str) -> bool:
    return uri.startswith(("http:", "https:", "databricks"))


def _create_database(files: Files) -> None:
    """Under another name first: a schema whose migration was killed half-way cannot be opened again."""
    from mlflow.store.db.utils import _initialize_tables, create_sqlalchemy_engine
    from sqlalchemy import event

    for stale in files.local.glob(".mlflow-*"):
        stale.unlink()
    draft = files.local / f".mlflow-{secrets.token_hex(4)}"
    engine = create_sqlalchemy_engine(f"sqlite:///{draft.as_posix()}")
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA synchronous = OFF"))
    _initialize_tables(engine)
    engine.dispose()
    draft.replace(files.local / DATABASE)


def connect(files: Files) -> Any:
    """Call it holding the mirror's lock."""
    os.environ.update(QUIET | {name: os.environ.get(name, value) for name, value in IMPATIENT.items()})
    from mlflow import MlflowClient

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if not external_uri() and not (files.local / DATABASE).exists():
        _create_database(files)
    return MlflowClient(tracking_uri(files))
