"""What is asked of an analysis: a job that looks inside a run, and leaves a result and perhaps files."""

from typing import TYPE_CHECKING

from pydantic import TypeAdapter

from retentia.shared.parts.catalog import any_options
from retentia.shared.parts.groups import BaseAnalysisOptions

RESULT = "result.json"

if TYPE_CHECKING:
    AnalysisOptions = BaseAnalysisOptions
else:
    AnalysisOptions = any_options("analysis")
ANALYSIS_OPTIONS: TypeAdapter[AnalysisOptions] = TypeAdapter(AnalysisOptions)
