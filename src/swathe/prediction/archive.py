"""A predictor as the bytes of `predictor.zip`."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from swathe.errors import SwatheError
from swathe.files.provenance import checked, stamped
from swathe.prediction.domain import Domain
from swathe.prediction.first_format import read_first_format
from swathe.prediction.options import Outcome
from swathe.prediction.packing import pack, unpack
from swathe.prediction.predictor import PackedForest, Predictor, SharedFit
from swathe.prediction.readouts import LabelReadout, Readout
from swathe.prediction.targets import Target
from swathe.surrogates.bounds import Bound, Bounds
from swathe.surrogates.encoder import Encoder
from swathe.surrogates.functions import Basis, Chaos, KernelSum, Network, ProductSum, Quadratic, Regression
from swathe.surrogates.gaps import Band, Comparison, Gap
from swathe.surrogates.magnitudes import Units
from swathe.surrogates.support import Support
from swathe.surrogates.surrogate import Surrogate
from swathe.surrogates.trees import Trees
from swathe.surrogates.uneven_kernel import Bumps, UnevenKernel, UnevenSum

CLASSES = (
    *(Predictor, SharedFit, PackedForest, Readout, LabelReadout, Target, Outcome, Bounds, Bound, Units),
    *(Domain, Support, Gap, Band, Comparison),
    *(Surrogate, Encoder, Regression, Basis, Chaos, KernelSum, Network, ProductSum, Quadratic, Trees),
    *(UnevenSum, UnevenKernel, Bumps),
)


def to_bytes(predictor: Predictor, provenance: Mapping[str, Any]) -> bytes:
    return pack(predictor, stamped(**provenance))


def from_bytes(data: bytes, name: Path) -> Predictor:
    try:
        file = zipfile.ZipFile(io.BytesIO(data))
        about = checked(json.loads(file.read("about.json")), name)
        return read_first_format(file, about) if about["format"] == 1 else unpack(data, CLASSES)
    except (zipfile.BadZipFile, zlib.error, json.JSONDecodeError, KeyError, TypeError):
        raise SwatheError(f"{name} is not a predictor that swathe saved, or it is damaged.") from None
