"""A runtime for MLServer that gives the majority of the stock ONNX export."""

from mlserver import MLModel
from mlserver.codecs import NumpyCodec
from mlserver.types import InferenceRequest, InferenceResponse

from benchmarks.peers.stock_majority import StockMajority


class Majority(MLModel):
    async def load(self) -> bool:
        self._model = StockMajority(self.settings.parameters.uri)
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        labels = self._model.predict(NumpyCodec.decode_input(payload.inputs[0]))
        return InferenceResponse(model_name=self.name, outputs=[NumpyCodec.encode_output("label", labels)])
