"""SigLIP, which embeds pictures and texts in one space. Importing this loads torch."""

import hashlib
import logging
from contextlib import suppress
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np
import safetensors.numpy
import sentencepiece  # noqa: F401  (the tokenizer needs it, and would not say what to install)
import torch
import transformers
from huggingface_hub import cached_assets_path

from ..detectors.device import has_bfloat16
from ..errors import GraspError
from ..utils.arrays import Array
from ..utils.files import write_atomically

log = logging.getLogger(__name__)

PROMPT = "a photo of a {}."
KEPT_PICTURES, KEPT_TEXTS, TEXT_BATCH = 128, 128, 16


class Siglip:
    """A SigLIP model, from a name on the Hugging Face hub or from a folder.

    Attributes:
        side: of the square pictures that it takes, in pixels.
        everyday_things: the embeddings (V, D) of the descriptions that compete with a user's.
    """

    def __init__(self, source: str, device: str) -> None:
        self._device = torch.device(device)
        dtype = torch.bfloat16 if has_bfloat16(self._device) else torch.float32
        transformers.logging.set_verbosity_error()  # it warns of token ids that are never used
        transformers.logging.disable_progress_bar()
        log.info("loading %s for words", source)
        try:
            if transformers.AutoConfig.from_pretrained(source).model_type != "siglip":
                raise ValueError("it is no SigLIP model")
            model = transformers.AutoModel.from_pretrained(source, dtype=dtype)
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(source)
        except (OSError, ValueError, safetensors.SafetensorError) as error:
            raise GraspError(
                f"the text model {source} cannot be loaded: {str(error).splitlines()[0]} Check "
                "the connection to the Hugging Face hub, or set text_model to a folder that "
                "holds the model."
            ) from error
        self._model = model.to(self._device)
        self.side: int = model.config.vision_config.image_size
        self._tokens = model.config.text_config.max_position_embeddings
        self._scale, self._bias = model.logit_scale.exp().item(), model.logit_bias.item()
        # Programs ask for several names in one frame, and for one name in many.
        self._embed_pixels = lru_cache(KEPT_PICTURES)(self._run_vision)
        self.embed_name = lru_cache(KEPT_TEXTS)(lambda name: self._run_text([name]))
        self.everyday_things = self._embed_everyday_things()

    def embed_picture(self, picture: Array) -> Array:
        """Return the embedding (D,) of a uint8 RGB picture (side, side, 3)."""
        return self._embed_pixels(picture.tobytes())

    def logits(self, pictures: Array, texts: Array) -> Array:
        """Return the logit (N, M) that each of some embedded pictures shows each embedded text."""
        return pictures @ texts.T * self._scale + self._bias

    @torch.inference_mode()
    def _run_vision(self, pixels: bytes) -> Array:
        image = torch.tensor(np.frombuffer(pixels, np.uint8)).reshape(1, self.side, self.side, 3)
        inputs = (image.permute(0, 3, 1, 2) / 127.5 - 1).to(self._device, self._model.dtype)
        return _unit_rows(self._model.vision_model(inputs).pooler_output)[0]

    @torch.inference_mode()
    def _run_text(self, names: list[str]) -> Array:
        prompts = [PROMPT.format(name.lower()) for name in names]
        tokens = self._tokenizer(prompts, padding="max_length", max_length=self._tokens).input_ids
        if max(map(len, tokens)) > self._tokens:
            raise GraspError("the text is too long for the model. Name the object in a few words.")
        inputs = torch.tensor(tokens, device=self._device)
        return _unit_rows(self._model.text_model(inputs).pooler_output)

    def _embed_everyday_things(self) -> Array:
        """Return their embeddings. That takes up to a minute, so they are kept beside the model."""
        text = (files(__package__) / "everyday_things.txt").read_text(encoding="utf-8")
        names = text.strip().replace("\n", ", ").split(", ")
        head = self._model.text_model.head.weight.detach().float().cpu().numpy()
        digest = hashlib.sha256(f"{PROMPT}{text}".encode() + head.tobytes()).hexdigest()[:16]

        def path() -> Path:
            return cached_assets_path("grasp_perception") / f"{digest}.safetensors"

        with suppress(OSError, safetensors.SafetensorError):
            return safetensors.numpy.load(path().read_bytes())["embeddings"]
        batches = (names[first:][:TEXT_BATCH] for first in range(0, len(names), TEXT_BATCH))
        embeddings = np.vstack([self._run_text(each) for each in batches])
        with suppress(OSError, GraspError):  # a read-only cache costs only time
            write_atomically(path(), safetensors.numpy.save({"embeddings": embeddings}))
        return embeddings


def _unit_rows(vectors: torch.Tensor) -> Array:
    return torch.nn.functional.normalize(vectors.float(), dim=1).cpu().numpy()
