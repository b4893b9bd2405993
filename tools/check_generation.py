"""`./dev check-generation`: compares examples/generate with Transformers on SmolLM2-135M-Instruct.

It fails unless 64 greedy tokens are equal, and unless Transformers gets our perplexity from a model that we fine-tuned.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download

GENERATE = Path(__file__).parents[1] / "bazel-bin/examples/generate"
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT, TOKENS = "Explain why the sky is blue.", 64
TEXT = "The keeper of Skerry Light winds its clockwork at dusk, and writes the weather in a green book."


def generate(folder: Path, *flags: object) -> str:
    return subprocess.check_output([GENERATE, folder, "--weights", "float32", *map(str, flags)], text=True)


def encode(folder: Path, text: str) -> torch.Tensor:
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    return torch.tensor([tokenizer.encode(text)])


def same_tokens(folder: Path) -> bool:
    ours = list(map(int, generate(folder, "--prompt", PROMPT, "--tokens", TOKENS, "--ids").split()))
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    ids = encode(folder, f"<|im_start|>user\n{PROMPT}<|im_end|>\n<|im_start|>assistant\n")
    output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens=TOKENS, do_sample=False)
    theirs = output[0, ids.shape[1] :].tolist()
    print(f"{sum(a == b for a, b in zip(ours, theirs, strict=False))} of {TOKENS} greedy tokens are equal")
    return bool(ours == theirs) and len(ours) == TOKENS


def same_after_tuning(folder: Path, scratch: Path) -> bool:
    text, tuned = scratch / "text.txt", scratch / "tuned"
    text.write_text(TEXT)
    report = generate(folder, "--tune", text, "--steps", 4, "--logdir", scratch, "--save", tuned, "--perplexity", text)
    ours = float(report.split()[0].removeprefix("perplexity="))
    ids = encode(tuned, TEXT)
    with torch.no_grad():
        theirs = transformers.AutoModelForCausalLM.from_pretrained(tuned)(ids, labels=ids).loss.exp().item()
    print(f"perplexity after fine-tuning: {ours:.4f} here, {theirs:.4f} in Transformers")
    return bool(abs(ours / theirs - 1) < 1e-3)


def main() -> bool:
    files = [hf_hub_download(MODEL, name) for name in ("config.json", "tokenizer.json", "model.safetensors")]
    folder = Path(files[0]).parent
    with tempfile.TemporaryDirectory() as scratch:
        return all([same_tokens(folder), same_after_tuning(folder, Path(scratch))])


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
