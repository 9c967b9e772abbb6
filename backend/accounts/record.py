"""The record's words for what was changed. They must still say what it was once it has been deleted."""

from sqlalchemy.orm import Session

from retentia.shared.db import parts
from retentia.shared.db.accounts import named
from retentia.shared.db.tables import AnalysisRow, CredentialRow, DatasetRow, ExperimentRow, ModelRow, RunRow
from retentia.shared.experiments.labels import label_of

Subject = ExperimentRow | RunRow | AnalysisRow | DatasetRow | ModelRow


def describe(session: Session, row: Subject) -> str:
    match row:
        case RunRow():
            label = label_of(row.method, row.varied, parts.known(session))
            experiment = session.get_one(ExperimentRow, row.experiment_id)
            return f"{named('run', row.id, label)} of {describe(session, experiment)}"
        case AnalysisRow():
            run = session.get_one(RunRow, row.run_id)
            return f"{named('analysis', row.id, row.options['kind'])} of {describe(session, run)}"
    return named(row.__tablename__.removesuffix("s"), row.id, row.name)


def describe_token(row: CredentialRow) -> str:
    owner = f"user {row.user}" if row.user else "the server's token"
    return f"{named('token', row.id, row.name)} of {owner}" + (f", for model {row.model_id}" if row.model_id else "")
