# /// script
# dependencies = ["gguf==0.17.1", "huggingface-hub==0.34.4", "numpy==2.2.6"]
# ///
"""Downloads a small model of the Llama kind, and writes it as llama.cpp reads it. Arguments: NAME FILE"""

import json
import sys
from pathlib import Path

import gguf
import numpy
from huggingface_hub import hf_hub_download

name, destination = sys.argv[1:]


def content(file):
    return Path(hf_hub_download(name, file)).read_bytes()


config, tokenizer = json.loads(content("config.json")), json.loads(content("tokenizer.json"))
writer = gguf.GGUFWriter(destination, "llama")
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_freq_base(config["rope_theta"])

vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_chat_template(json.loads(content("tokenizer_config.json"))["chat_template"])

weights = content("model.safetensors")
start = 8 + int.from_bytes(weights[:8], "little")
tensors = json.loads(weights[8:start])
tensors.pop("__metadata__", None)
names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for key, entry in tensors.items():
    first, last = entry["data_offsets"]
    # NumPy has no bfloat16, which is the upper half of a float32.
    halves = numpy.frombuffer(weights[start + first : start + last], numpy.uint16)
    tensor = (halves.astype(numpy.uint32) << 16).view(numpy.float32).reshape(entry["shape"])
    if key.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring rows together, where the original pairs the two halves of a head.
        rows = config["hidden_size"] // config["num_attention_heads"] // 2
        tensor = tensor.reshape(-1, 2, rows, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
    writer.add_tensor(names.get_name(key, try_suffixes=(".weight",)), tensor)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
