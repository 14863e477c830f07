"""Turn SmolLM2's published weights (a Llama in bfloat16 safetensors) into a 4-bit GGUF file."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Kind
from numpy.typing import NDArray

Json = dict[str, Any]
Tensor = NDArray[np.float32]


def convert(config_file: Path, tokenizer_file: Path, tensors: Path, out: Path) -> Iterator[float]:
    """Write `out`, yielding the share of the work that is done."""
    config = json.loads(config_file.read_bytes())
    writer = gguf.GGUFWriter(out, "llama")
    describe_network(writer, config)
    describe_tokenizer(writer, json.loads(tokenizer_file.read_bytes()), config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}

    yield 0
    for name, tensor, fraction in read_tensors(tensors):
        if head_count := heads.get(name.split(".")[-2]):
            tensor = interleave_halves(tensor, head_count)
        # The embedding is also the output layer, where four bits would cost the most.
        kind = Kind.F32 if tensor.ndim == 1 else Kind.Q8_0 if "embed" in name else Kind.Q4_0
        gguf_name = names[name.removesuffix(".weight")] + ".weight"
        writer.add_tensor(gguf_name, gguf.quantize(tensor, kind), raw_dtype=kind)
        yield fraction

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def describe_network(writer: gguf.GGUFWriter, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def describe_tokenizer(writer: gguf.GGUFWriter, tokenizer: Json, config: Json) -> None:
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(ids, key=ids.get)
    kinds = {added["content"]: gguf.TokenType.CONTROL for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges(merges)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def read_tensors(file: Path) -> Iterator[tuple[str, Tensor, float]]:
    """Yield each tensor with the share of the file read. NumPy has no bfloat16 to load them as."""
    size, done = file.stat().st_size, 0
    with file.open("rb") as stream:
        index = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        index.pop("__metadata__", None)
        data_start = stream.tell()
        for name, entry in index.items():
            if entry["dtype"] != "BF16":
                raise ValueError(f"{name} is {entry['dtype']}, not BF16")
            start, end = entry["data_offsets"]
            stream.seek(data_start + start)
            bits = np.frombuffer(stream.read(end - start), "<u2").astype(np.uint32)
            bits <<= 16  # A bfloat16 is the upper half of a float32.
            done += end - start
            yield name, bits.view(np.float32).reshape(entry["shape"]), done / size


def interleave_halves(tensor: Tensor, heads: int) -> Tensor:
    """Transformers rotates a head's row i with row i + half; llama.cpp rotates neighbours."""
    by_half = tensor.reshape(heads, 2, -1, tensor.shape[1])
    return by_half.swapaxes(1, 2).reshape(tensor.shape)
