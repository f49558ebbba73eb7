"""Writes SmolLM2 in llama.cpp's format, in float32, for local_speed.py. Needs `pip install gguf`.

python benchmarks/to_gguf.py model.gguf
"""

import json
import sys

import gguf
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

model, tokenizer = AutoModelForCausalLM.from_pretrained(MODEL), AutoTokenizer.from_pretrained(MODEL)
config, writer = model.config, gguf.GGUFWriter(sys.argv[1], "llama")
writer.add_block_count(config.num_hidden_layers)
writer.add_context_length(config.max_position_embeddings)
writer.add_embedding_length(config.hidden_size)
writer.add_feed_forward_length(config.intermediate_size)
writer.add_head_count(config.num_attention_heads)
writer.add_head_count_kv(config.num_key_value_heads)
writer.add_rope_freq_base(float(config.rope_parameters["rope_theta"]))
writer.add_layer_norm_rms_eps(config.rms_norm_eps)

tokens = tokenizer.convert_ids_to_tokens(range(config.vocab_size))
special, kinds = tokenizer.added_tokens_decoder, gguf.TokenType
merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types(
    [kinds.CONTROL if n in special else kinds.NORMAL for n in range(len(tokens))]
)
writer.add_token_merges([" ".join(pair) for pair in merges])
writer.add_bos_token_id(tokenizer.bos_token_id)
writer.add_eos_token_id(tokenizer.eos_token_id)
writer.add_add_bos_token(False)
writer.add_chat_template(tokenizer.chat_template)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
for name, weights in model.named_parameters():
    values = weights.detach().float().numpy()
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # llama.cpp rotates neighbouring values of a head, and transformers its two halves.
        halves = values.reshape(-1, 2, config.head_dim // 2, values.shape[1])
        values = halves.swapaxes(1, 2).reshape(values.shape)
    own_name = names.get_name(name, try_suffixes=[".weight"])
    writer.add_tensor(own_name, values)
writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
