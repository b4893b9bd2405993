"""Fetches the model of generation.py, prints its folder, and writes it as GGUF. usage: generation_gguf.py FILE"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def add_settings(writer: gguf.GGUFWriter, folder: Path, config: dict[str, int]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    pairs = json.loads((folder / "tokenizer.json").read_text())["model"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(pairs["vocab"], key=pairs["vocab"].get))
    writer.add_token_merges(pairs["merges"])
    writer.add_eos_token_id(config["eos_token_id"])


def add_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, int]) -> None:
    data = np.memmap(folder / "model.safetensors", mode="r")
    start = 8 + int.from_bytes(data[:8].tobytes(), "little")
    header = json.loads(data[8:start].tobytes())
    header.pop("__metadata__", None)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for name, entry in header.items():
        assert entry["dtype"] == "BF16"
        begin, end = entry["data_offsets"]
        bits = np.array(data[start + begin : start + end]).view(np.uint16).reshape(entry["shape"])
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # llama.cpp rotates neighbours, not halves.
            bits = bits.reshape(-1, 2, head_size // 2, bits.shape[1]).swapaxes(1, 2).reshape(bits.shape)
        theirs = names.get_name(name, try_suffixes=[".weight"])
        if bits.ndim == 1:
            writer.add_tensor(theirs, (bits.astype(np.uint32) << 16).view(np.float32))
        else:
            writer.add_tensor(theirs, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)


def main() -> None:
    files = [hf_hub_download(MODEL, name) for name in ("config.json", "tokenizer.json", "model.safetensors")]
    folder, target = Path(files[0]).parent, Path(sys.argv[1])
    print(folder)
    if target.exists():
        return
    config = json.loads((folder / "config.json").read_text())
    partial = target.with_suffix(".partial")
    writer = gguf.GGUFWriter(partial, "llama")
    add_settings(writer, folder, config)
    add_tensors(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.rename(target)


if __name__ == "__main__":
    main()
