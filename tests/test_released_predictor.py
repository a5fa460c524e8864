"""A fit that swathe 0.1.0 saved, with the answers that it gave. Its forests have three trees, to keep it small."""

from pathlib import Path

import pandas as pd
import pytest

import swathe

RELEASED = Path(__file__).parent / "data" / "released"


@pytest.mark.parametrize("learner", ["best", "forest"])
def test_a_released_fit_gives_the_same_answers(learner):
    expected = pd.read_csv(RELEASED / "predictor_answers.csv").set_index("learner").loc[learner]
    expected = expected.dropna(axis=1, how="all").fillna("").reset_index(drop=True)
    answers = swathe.predict(RELEASED / "predictor.zip", expected[["rate", "doses", "plan"]], learner=learner)
    pd.testing.assert_frame_equal(answers, expected, check_dtype=False, rtol=1e-9, atol=1e-12)
