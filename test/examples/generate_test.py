"""examples/generate on a tiny model with random weights, against the same model in NumPy."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

GENERATE = Path(__file__).resolve().parents[2] / "bazel-bin/examples/generate"
START, END, VOCABULARY = 256, 257, 258  # The other ids are bytes.
WIDTH, MLP, HEADS, SHARED, SIZE = 32, 64, 4, 2, 16
CONFIG = {
    "model_type": "llama",
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": MLP,
    "num_hidden_layers": 2,
    "num_attention_heads": HEADS,
    "num_key_value_heads": SHARED,
    "head_dim": SIZE,
    "max_position_embeddings": 320,
    "rms_norm_eps": 0.01,
    "rope_theta": 500,
    "rope_scaling": None,
}
TEXT = "the quick brown fox\njumps over the lazy dog\n" * 2


def write_safetensors(path, tensors):
    header, data = {}, b""
    for name, tensor in tensors.items():
        header[name] = {"dtype": "F32", "shape": tensor.shape, "data_offsets": [len(data), len(data) + 4 * tensor.size]}
        data += tensor.astype("<f4").tobytes()
    text = json.dumps(header).encode()
    Path(path).write_bytes(len(text).to_bytes(8, "little") + text + data)


def read_safetensors(path):
    file = Path(path).read_bytes()
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(file[8:end])
    assert header.pop("__metadata__") == {"format": "pt"}
    return {
        name: np.frombuffer(file[end:][slice(*entry["data_offsets"])], "<f4").reshape(entry["shape"])
        for name, entry in header.items()
    }


def configure(**changes):
    Path("model/config.json").write_text(json.dumps(CONFIG | changes))


def write_tokenizer():
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = [byte for byte in range(256) if byte not in visible]
    vocab = {chr(byte if byte in visible else 256 + hidden.index(byte)): byte for byte in range(256)}
    added = [{"id": START, "content": "<|im_start|>"}, {"id": END, "content": "<|im_end|>"}]
    flags = {"special": True, "normalized": False, "single_word": False, "lstrip": False, "rstrip": False}
    by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True}
    tokenizer = {
        "added_tokens": [token | flags for token in added],
        "pre_tokenizer": by_bytes,
        "decoder": by_bytes,
        "model": {"type": "BPE", "vocab": vocab, "merges": []},
    }
    Path("model/tokenizer.json").write_text(json.dumps(tokenizer))


@pytest.fixture(autouse=True)
def weights(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shapes = {"model.embed_tokens": (VOCABULARY, WIDTH), "lm_head": (VOCABULARY, WIDTH), "model.norm": (WIDTH,)}
    for block in range(2):
        parts = {
            "input_layernorm": (WIDTH,),
            "post_attention_layernorm": (WIDTH,),
            "self_attn.q_proj": (HEADS * SIZE, WIDTH),
            "self_attn.k_proj": (SHARED * SIZE, WIDTH),
            "self_attn.v_proj": (SHARED * SIZE, WIDTH),
            "self_attn.o_proj": (WIDTH, HEADS * SIZE),
            "mlp.gate_proj": (MLP, WIDTH),
            "mlp.up_proj": (MLP, WIDTH),
            "mlp.down_proj": (WIDTH, MLP),
        }
        shapes |= {f"model.layers.{block}.{name}": shape for name, shape in parts.items()}
    random = np.random.default_rng(0)
    tensors = {
        f"{name}.weight": random.normal(len(shape) == 1, 0.25, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    Path("model").mkdir()
    write_safetensors("model/model.safetensors", tensors)
    configure()
    write_tokenizer()
    Path("text.txt").write_text(TEXT)
    return tensors


def logits_of(weights, ids):
    def norm(x, name):
        return x / np.sqrt((x**2).mean(-1, keepdims=True) + 0.01) * weights[f"{name}.weight"]

    def linear(x, name):
        return x @ weights[f"{name}.weight"].T

    def heads(x):
        x = x.reshape(len(ids), -1, SIZE).swapaxes(0, 1)
        return x.repeat(HEADS // len(x), 0)

    def rotated(x):
        turns = np.exp(1j * np.outer(np.arange(len(ids)), 500.0 ** -(np.arange(0, SIZE, 2) / SIZE)))
        pairs = (x[..., : SIZE // 2] + 1j * x[..., SIZE // 2 :]) * turns
        return np.concatenate([pairs.real, pairs.imag], -1)

    x = weights["model.embed_tokens.weight"][ids].astype(np.float64)
    for block in "model.layers.0", "model.layers.1":
        y = norm(x, f"{block}.input_layernorm")
        query, key, value = (heads(linear(y, f"{block}.self_attn.{part}_proj")) for part in "qkv")
        scores = np.tril(np.exp(rotated(query) @ rotated(key).swapaxes(1, 2) / SIZE**0.5))
        mixed = (scores / scores.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(len(ids), -1)
        x = x + linear(mixed, f"{block}.self_attn.o_proj")
        y = norm(x, f"{block}.post_attention_layernorm")
        gate = linear(y, f"{block}.mlp.gate_proj")
        x = x + linear(gate / (1 + np.exp(-gate)) * linear(y, f"{block}.mlp.up_proj"), f"{block}.mlp.down_proj")
    return linear(norm(x, "model.norm"), "lm_head" if "lm_head.weight" in weights else "model.embed_tokens")


def greedy(weights, prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(logits_of(weights, ids)[-1].argmax()))
    return ids[-count:]


def perplexity_of(weights, context=256):
    ids, losses = list(TEXT.encode()), []
    for start in range(0, len(ids) - 1, context):
        window = ids[start : start + context + 1]
        logits = logits_of(weights, window[:-1])
        losses += list(np.log(np.exp(logits).sum(-1)) - logits[np.arange(len(logits)), window[1:]])
    return np.exp(np.mean(losses))


def run(*flags, model="model", status=0):
    done = subprocess.run([GENERATE, model, *map(str, flags)], capture_output=True, text=True, timeout=900)
    assert done.returncode == status, done.stderr
    return done


def answer(prompt, *flags):
    return list(map(int, run("--prompt", prompt, "--ids", "--tokens", 12, *flags).stdout.split()))


def perplexity(*flags, model="model"):
    return float(re.match(r"perplexity=(\S+)", run("--perplexity", "text.txt", *flags, model=model).stdout)[1])


@pytest.mark.parametrize("prompt", ["a", "Hello", "long " * 60])
def test_the_greedy_answer_is_that_of_the_whole_model(weights, prompt):
    assert answer(prompt) == greedy(weights, prompt.encode(), 12)


def test_a_tied_head_shards_and_newer_settings_load(weights):
    del weights["lm_head.weight"]
    Path("model/model.safetensors").unlink()
    files = {name: f"part{i % 2}.safetensors" for i, name in enumerate(weights)}
    for file in set(files.values()):
        write_safetensors(f"model/{file}", {name: weights[name] for name in files if files[name] == file})
    Path("model/model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
    assert "lack lm_head.weight" in run("--prompt", "a", status=1).stderr
    configure(tie_word_embeddings=True, rope_theta=None, rope_parameters={"rope_type": "default", "rope_theta": 500})
    assert perplexity() == pytest.approx(perplexity_of(weights), rel=1e-4)


def test_a_chat_model_gets_its_turn_markers_and_stops_at_any_end_token(weights):
    configure(eos_token_id=END)
    prompt = [START, *b"system\nBe brief", END, 10, START, *b"user\nHi", END, 10, START, *b"assistant\n"]
    expected = greedy(weights, prompt, 12)
    assert answer("Hi", "--system", "Be brief", "--ignore-end") == expected
    assert answer("Hi", "--raw", "--ignore-end") == greedy(weights, b"Hi", 12)
    Path("model/generation_config.json").write_text(json.dumps({"eos_token_id": [END, expected[5]]}))
    assert answer("Hi", "--system", "Be brief") == expected[: expected.index(expected[5])]


def test_the_answer_is_text_without_control_codes_and_ends_at_the_last_position(weights):
    ids = answer("Hello", "--temperature", 9, "--seed", 1)
    text = bytes(id for id in ids if id < 256).decode(errors="replace")
    printed = run("--prompt", "Hello", "--tokens", 12, "--temperature", 9, "--seed", 1).stdout
    assert printed == re.sub("[\0-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text) + "\n"
    assert ids != answer("Hello", "--temperature", 9, "--seed", 2)
    assert answer("Hello", "--temperature", 9, "--top-k", 1) == greedy(weights, b"Hello", 12)
    assert len(answer("x" * 315)) == 5
    assert "the prompt has 320 tokens" in run("--prompt", "x" * 320, status=1).stderr


def test_a_longer_answer_compiles_nothing_more():
    few, many = (run("--prompt", "Hello", "--tokens", count, "--dump-plans", "--speed").stderr for count in (3, 60))
    assert few.count("Attention") == many.count("Attention") > 0
    assert "tokens=60 tokens_per_second=" in many


@pytest.mark.parametrize(("width", "error"), [("float32", 1e-4), ("bfloat16", 0.02), ("int8", 0.02), ("int4", 0.2)])
def test_each_width_keeps_the_perplexity_close(weights, width, error):
    measured = perplexity("--weights", width, "--context", 32)
    assert measured == pytest.approx(perplexity_of(weights, 32), rel=error)
    assert (measured == perplexity("--context", 32)) == (width == "float32")


def test_files_from_windows_give_the_same():
    expected = perplexity()
    for file in Path("text.txt"), Path("model/config.json"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert perplexity() == expected


@pytest.mark.parametrize(("width", "error"), [("float32", 1e-3), ("int8", 0.05)])
def test_fine_tuning_learns_logs_and_saves_the_merged_model(weights, width, error):
    flags = "--tune", "text.txt", "--steps", 30, "--batch", 2, "--learning-rate", 0.01, "--save", "tuned"
    tuned = perplexity(*flags, "--weights", width)
    assert tuned < perplexity_of(weights) / 10
    saved = read_safetensors("tuned/model.safetensors")
    assert perplexity_of(saved) == pytest.approx(tuned, rel=error)
    assert perplexity(model="tuned") == pytest.approx(tuned, rel=error)
    assert all(np.array_equal(saved[name], weights[name]) != ("_proj" in name) for name in weights)
    [log] = Path("logs/generate").iterdir()
    assert [event.step for event in EventAccumulator(str(log), {"tensors": 0}).Reload().Tensors("loss")] == [
        *range(1, 31)
    ]
    assert "new or empty folder" in run(*flags, status=1).stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2"}, 'model_type is "gpt2"'),
        ({"hidden_act": "gelu"}, 'hidden_act is "gelu"'),
        ({"attention_bias": True}, "attention_bias is true"),
        ({"sliding_window": 8}, "sliding_window is 8"),
        ({"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling is"),
        ({"rope_parameters": {"rope_type": "yarn"}}, 'rope_type is "yarn"'),
        ({"hidden_size": None}, "hidden_size is null"),
        ({"num_key_value_heads": 3}, "must divide"),
        ({"intermediate_size": 65}, "mlp.gate_proj.weight is float32"),
        ({"num_hidden_layers": 1}, "model.layers.1.input_layernorm.weight, for which the model has no place"),
    ],
)
def test_what_the_model_lacks_is_refused_by_name(change, message):
    configure(**change)
    assert message in run("--prompt", "a", status=1).stderr


def test_mistakes_in_the_command_are_named():
    assert "--prompt, --perplexity or --tune" in run(status=2).stderr
    assert "--temperature" in run("--prompt", "a", "--top-k", 5, status=2).stderr
    assert "absent/config.json" in run("--prompt", "a", model="absent", status=1).stderr
    Path("text.txt").write_text(TEXT, "utf-16")
    assert "text.txt: " in run("--tune", "text.txt", status=1).stderr
