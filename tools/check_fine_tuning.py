"""`./dev check-fine-tuning`: fine-tunes two published models with `engine train`, and the same with PyTorch.

It fails unless the steps' losses agree, and unless ONNX Runtime gets PyTorch's next loss from the written model.
Each batch is the whole data, so that the order of the examples plays no part.
"""

import argparse
import csv
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

ENGINE = Path(__file__).parents[1] / "bazel-bin/cli/engine"
MINILM, RESNET = "sentence-transformers/all-MiniLM-L6-v2", "microsoft/resnet-50"
STEPS, TOLERANCE = 5, 1e-3
REVIEWS = {
    "A warm, funny film that earns its ending.": "good",
    "Two hours I will never get back.": "bad",
    "The cast is superb, and so is the score!": "good",
    "Dull, loud, and far too long for its thin plot.": "bad",
    "I loved it.": "good",
    "A clichéd mess.": "bad",
}


def train(folder: Path, model: Path, *flags: object) -> list[float]:
    """Writes tuned.onnx, and gives the loss of each step."""
    logs = tempfile.mkdtemp(dir=folder)
    subprocess.run(
        [ENGINE, "train", model, *map(str, flags), "--logdir", logs, "-o", folder / "tuned.onnx"], check=True
    )
    table = subprocess.run([ENGINE, "logs", logs, "--csv"], capture_output=True, text=True).stdout
    return [float(row["value"]) for row in csv.DictReader(table.splitlines()) if row["tag"] == "loss"]


def torch_losses(logits: Callable[[], Any], labels: Any, optimizer: Any) -> list[float]:
    """The loss of each step, and the one after the last."""
    losses = []
    for step in range(STEPS + 1):
        loss = torch.nn.functional.cross_entropy(logits(), labels)
        losses.append(loss.item())
        if step < STEPS:
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return losses


def runtime_loss(model: Path, feeds: dict[str, Any], labels: Any) -> float:
    onnx.checker.check_model(model)
    [logits] = onnxruntime.InferenceSession(model).run(["logits"], feeds)
    return float(torch.nn.functional.cross_entropy(torch.from_numpy(logits), labels))


def minilm(models: Path, folder: Path) -> tuple[list[float], list[float]]:
    """From a CSV file of texts, with a new head and AdamW."""
    model, tokenizer = models / "minilm.onnx", hf_hub_download(MINILM, "tokenizer.json")
    if not model.exists():
        shutil.copy(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), model)
    with (folder / "reviews.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("review", "verdict"), *REVIEWS.items()])
    flags = ["--data", folder / "reviews.csv", "--tokenizer", tokenizer, "--text", "review", "--labels", "verdict"]
    flags += ["--head", 2, "--optimizer", "adamw", "--learning-rate", 2e-5]

    train(folder, model, *flags, "--epochs", 0)  # For the head's first values.
    stored = {tensor.name: tensor for tensor in onnx.load(folder / "tuned.onnx").graph.initializer}
    head = [torch.tensor(onnx.numpy_helper.to_array(stored[f"head/{name}"])) for name in ("weights", "bias")]
    weights, bias = (tensor.requires_grad_() for tensor in head)
    encoder = transformers.AutoModel.from_pretrained(MINILM).eval()
    inputs = transformers.AutoTokenizer.from_pretrained(MINILM)(list(REVIEWS), padding=True, return_tensors="pt")
    labels, mask = torch.tensor([int(word == "good") for word in REVIEWS.values()]), inputs["attention_mask"][..., None]
    optimizer = torch.optim.AdamW([*encoder.parameters(), weights, bias], lr=2e-5, weight_decay=0.004)
    theirs = torch_losses(
        lambda: (encoder(**inputs)[0] * mask).sum(1) / mask.sum(1) @ weights + bias, labels, optimizer
    )

    ours = train(folder, model, *flags, "--epochs", STEPS)
    feeds = {name: tensor.numpy() for name, tensor in inputs.items()}
    return [*ours, runtime_loss(folder / "tuned.onnx", feeds, labels)], theirs


def resnet(models: Path, folder: Path) -> tuple[list[float], list[float]]:
    """From arrays, with momentum."""
    model, network = (
        models / "resnet50.onnx",
        transformers.AutoModelForImageClassification.from_pretrained(RESNET).eval(),
    )
    noise = torch.randn(2, 3, 14, 14, generator=torch.Generator().manual_seed(0))
    images, labels = torch.nn.functional.interpolate(noise, size=224, mode="bicubic"), torch.tensor([281, 949])
    if not model.exists():
        names = {"input_names": ["pixel_values"], "output_names": ["logits"]}
        torch.onnx.export(network, (images,), model, **names, dynamic_axes={"pixel_values": {0: "batch"}}, dynamo=False)
    # The exporter folds each batch normalization into its convolution, so those are the weights that are trained.
    for layer in [module for module in network.modules() if hasattr(module, "normalization")]:
        layer.convolution = torch.nn.utils.fuse_conv_bn_eval(layer.convolution, layer.normalization)
        layer.normalization = torch.nn.Identity()
    optimizer = torch.optim.SGD(network.requires_grad_().parameters(), lr=2e-6, momentum=0.9)
    theirs = torch_losses(lambda: network(images).logits, labels, optimizer)

    np.savez(folder / "images.npz", pixel_values=images.numpy(), y=labels.numpy())
    flags = ["--data", folder / "images.npz", "--optimizer", "momentum", "--learning-rate", 2e-6, "--epochs", STEPS]
    ours = train(folder, model, *flags)
    return [*ours, runtime_loss(folder / "tuned.onnx", {"pixel_values": images.numpy()}, labels)], theirs


def main() -> int:
    checks = {"minilm": minilm, "resnet": resnet}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", type=Path, help="the folder that keeps minilm.onnx and resnet50.onnx")
    parser.add_argument("--only", choices=checks)
    options = parser.parse_args()
    options.models.mkdir(parents=True, exist_ok=True)
    failures = 0
    for name in [options.only] if options.only else checks:
        with tempfile.TemporaryDirectory() as folder:
            ours, theirs = checks[name](options.models, Path(folder))
        print(f"{name:14} {'libengine':>10} {'PyTorch':>10}  relative difference")
        for step, (our, their) in enumerate(zip(ours, theirs, strict=True), 1):
            difference = abs(our - their) / their
            failures += not difference <= TOLERANCE
            print(
                f"{f'step {step}' if step <= STEPS else 'ONNX Runtime':14} {our:10.6f} {their:10.6f}  {difference:.1e}"
            )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
