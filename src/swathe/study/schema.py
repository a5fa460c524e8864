"""The keys of a study file."""

from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from swathe.calibration.options import CalibrationOptions
from swathe.design.kinds import AnyDesign, Chunks
from swathe.models.base import Model
from swathe.models.registry import read_model
from swathe.models.series import SeriesOptions
from swathe.prediction.options import PredictionOptions
from swathe.scenarios.options import ScenarioOptions
from swathe.schema import Count, ExistingPath, FileName, Number, OneOrMore, Section, Share, Whole
from swathe.sensitivity.options import SensitivityOptions
from swathe.verification.options import VerificationOptions

MAX_FAILED_SHARE = 0.2
NO_DESIGNS = "designs: name at least one, such as main: {kind: sobol, size: 100}."


class Execution(Section):
    """How runs are spread over jobs. Only `timeout` can change a result."""

    chunks: Chunks | None = None
    ranks: Count | None = None
    timeout: Annotated[Number, Field(gt=0)] | None = None
    memory_mb: Count | None = None
    minutes: Count | None = None


class SpaceFile(Section):
    """The keys that describe the space, which some commands read alone."""

    space: ExistingPath | None = None
    parameters: dict[str, Any] = {}
    constraints: OneOrMore[str] = []
    fixed: dict[str, Any] = {}
    derived: dict[str, str] = {}
    seed: Annotated[Whole, Field(ge=0, lt=2**63)] = 1
    common_seeds: OneOrMore[str] = []
    scenarios: ScenarioOptions | None = None  # Its policy has common seeds too.


class AnalysisFile(Section):
    """The keys that bear on analysing a table of runs made elsewhere."""

    max_failed_share: Share = MAX_FAILED_SHARE
    prediction: dict[str, Any] | None = None
    sensitivity: dict[str, Any] | None = None
    scenarios: dict[str, Any] | None = None
    calibration: dict[str, Any] | None = None
    series: SeriesOptions = SeriesOptions()
    designs: dict[str, dict[str, Any]] = {}


class StudyFile(SpaceFile):
    model: Annotated[Model, PlainValidator(lambda given, info: read_model(given, info.context))] | None = None
    replicates: Count = 1
    designs: dict[FileName, AnyDesign] = {}
    outputs: OneOrMore[str] = []
    series: SeriesOptions = SeriesOptions()
    max_failed_share: Share = MAX_FAILED_SHARE
    execution: Execution = Execution()
    prediction: PredictionOptions | None = None
    verification: VerificationOptions = VerificationOptions()
    sensitivity: SensitivityOptions | None = None
    calibration: CalibrationOptions | None = None

    @model_validator(mode="after")
    def _keep_observed_series(self) -> Self:
        keep = list(dict.fromkeys([*self.series.keep, *(self.calibration.series if self.calibration else ())]))
        vars(self)["series"] = self.series.model_copy(update={"keep": keep})
        return self
