import mlflow
import pytest
import yaml

from auditor import InputError
from auditor_mlflow.pull import versions
from auditor_mlflow.pull.saved import SavedModel
from support.logged_models import fitted


def saved_as(folder, *requirements, sklearn="1.5.2", python="3.11.4", logger="3.1.0", model=None):
    """A model whose files claim these versions."""
    mlflow.sklearn.save_model(
        model or fitted(), folder, serialization_format="cloudpickle", pip_requirements=[]
    )
    (folder / "requirements.txt").write_text("\n".join(requirements))
    meta = yaml.safe_load((folder / "MLmodel").read_text())
    meta["flavors"]["sklearn"]["sklearn_version"] = sklearn
    meta["flavors"]["python_function"]["python_version"] = python
    meta["mlflow_version"] = logger
    (folder / "MLmodel").write_text(yaml.safe_dump(meta))
    return SavedModel.read(folder, "model")


@pytest.mark.parametrize(
    ("requirements", "sklearn", "pins"),
    [
        (["numpy==1.26.0", "matplotlib==3.5.0  # unused", "pillow==9.0.0"], "1.5.0", ""),
        (["-c constraints.txt", "wheels/own-1.0-py3-none-any.whl"], "1.5.2", ""),
        (["NumPy==1.24.4 --hash=sha256:00"], "1.5.2", "numpy 1.24.4"),
        (["pandas==1.5.3; python_version < '3'"], "1.5.2", ""),
        (["scikit-learn"], "1.4.2", "scikit-learn 1.4.2"),
    ],
)
def test_the_audit_runs_beside_any_versions_that_meet_its_floors(
    tmp_path, requirements, sklearn, pins
):
    saved = saved_as(tmp_path / "model", *requirements, sklearn=sklearn)
    assert versions.unsupported_pins(saved) == pins
    assert f"scikit-learn=={sklearn}" in saved.implied_requirements


def test_an_older_python_is_left_behind_unless_the_model_holds_its_bytecode(tmp_path):
    plain = saved_as(tmp_path / "plain", python="3.9.18")
    assert (versions.audit_python(plain), versions.unsupported_pins(plain)) == ("3.11", "")
    model = fitted()
    model.hook = lambda: None
    with_code = saved_as(tmp_path / "code", python="3.9.18", model=model)
    assert versions.unsupported_pins(with_code) == "python 3.9"
    assert versions.audit_python(saved_as(tmp_path / "new", python="3.13.1")) == "3.13"


@pytest.mark.parametrize(("logger", "offered"), [("3.1.0", True), ("2.22.0", False)])
def test_installing_beside_the_model_is_offered_only_where_it_upgrades_nothing(
    tmp_path, logger, offered
):
    with pytest.raises(InputError, match="--env-manager uv") as refusal:
        versions.refuse_unsupported_versions(
            saved_as(tmp_path / "model", sklearn="1.5.1", logger=logger)
        )
    assert ("install the auditor beside scikit-learn 1.5.1" in str(refusal.value)) == offered
