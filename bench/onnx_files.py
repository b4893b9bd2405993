"""Downloads published models, and exports those that have no ONNX file. usage: onnx_files.py FOLDER NAME..."""

import logging
import shutil
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from huggingface_hub import hf_hub_download

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


class Call(torch.nn.Module):  # type: ignore[misc]
    """A model that takes and gives plain tensors."""

    def __init__(self, model: Any, call: Any) -> None:
        super().__init__()
        self.model, self.call = model, call

    def forward(self, *inputs: Any) -> Any:
        return self.call(self.model, *inputs)


def export(model: Any, call: Any, inputs: dict[str, Any], outputs: list[str], axes: dict[str, Any], path: Path) -> None:
    torch.onnx.export(
        Call(model, call).eval(),
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=outputs,
        dynamic_axes=axes,
        opset_version=17,
        dynamo=False,
    )


def classifier(repo: str, path: Path) -> None:
    export(
        hf.AutoModelForImageClassification.from_pretrained(repo),
        lambda model, x: model(x).logits,
        {"pixel_values": torch.zeros(2, 3, 224, 224)},
        ["logits"],
        {"pixel_values": {0: "batch"}},
        path,
    )


def whisper_encoder(repo: str, path: Path) -> None:
    export(
        hf.WhisperModel.from_pretrained(repo).encoder,
        lambda model, x: model(x)[0],
        {"input_features": torch.zeros(1, 80, 3000)},
        ["last_hidden_state"],
        {},
        path,
    )


def decoder(repo: str, path: Path) -> None:
    """One step of a language model, with the cache's names as Hugging Face's exporter gives them."""
    model = hf.AutoModelForCausalLM.from_pretrained(repo, dtype=torch.float32, attn_implementation="eager")
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    slots = [f"{layer}.{part}" for layer in range(config.num_hidden_layers) for part in ("key", "value")]

    def step(model: Any, input_ids: Any, attention_mask: Any, position_ids: Any, *past: Any) -> Any:
        cache = hf.DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        visible = (torch.arange(attention_mask.shape[1]) <= position_ids[:, :, None]) & (attention_mask[:, None] == 1)
        bias = torch.where(visible, 0.0, torch.finfo(torch.float32).min)[:, None]
        logits = model(
            input_ids, attention_mask=bias, position_ids=position_ids, past_key_values=cache, logits_to_keep=1
        ).logits
        return logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    inputs = {
        "input_ids": torch.ones(1, 3, dtype=torch.int64),
        "attention_mask": torch.ones(1, 8, dtype=torch.int64),
        "position_ids": torch.arange(5, 8)[None],
    }
    axes = {"input_ids": {1: "new"}, "position_ids": {1: "new"}, "attention_mask": {1: "total"}}
    for slot in slots:
        inputs[f"past_key_values.{slot}"] = torch.zeros(1, heads, 5, config.hidden_size // config.num_attention_heads)
        axes |= {f"past_key_values.{slot}": {2: "past"}, f"present.{slot}": {2: "total"}}
    export(model, step, inputs, ["logits", *(f"present.{slot}" for slot in slots)], axes, path)


def four_bit(source: str, path: Path) -> None:
    from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

    quantizer = MatMulNBitsQuantizer(
        str(prepare(path.parent, source)), block_size=32, is_symmetric=True, accuracy_level=4
    )
    quantizer.process()
    quantizer.model.save_model_to_file(str(path))


def download(source: tuple[str, str], path: Path) -> None:
    shutil.copy(hf_hub_download(*source), path)


MODELS: dict[str, tuple[Callable[[Any, Path], None], Any]] = {
    "minilm": (download, ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
    "minilm_int8": (download, ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")),
    "piper": (download, ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")),
    "resnet50": (classifier, "microsoft/resnet-50"),
    "vit": (classifier, "google/vit-base-patch16-224"),
    "whisper": (whisper_encoder, "openai/whisper-tiny"),
    "distilgpt2": (decoder, "distilbert/distilgpt2"),
    "smollm2": (decoder, "HuggingFaceTB/SmolLM2-135M-Instruct"),
    "smollm2_int4": (four_bit, "smollm2"),
}


def prepare(folder: Path, name: str) -> Path:
    path = folder / f"{name}.onnx"
    if not path.exists():
        make, source = MODELS[name]
        make(source, folder / f"{name}.partial")
        (folder / f"{name}.partial").rename(path)
    return path


if __name__ == "__main__":
    for name in sys.argv[2:]:
        prepare(Path(sys.argv[1]), name)
