"""The base of the models that are stored in a bundle or printed as JSON."""

from pydantic import BaseModel, ConfigDict


class FrozenModel(BaseModel):
    # JSON has no NaN, and would store one as a null that cannot be read back.
    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, serialize_by_alias=True, validate_by_name=True
    )
