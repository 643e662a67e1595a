"""Write a SmolLM2 Instruct model as GGUF in Q8_0, so that llama.cpp and Ollama can serve the same weights.

python bench/gguf_export.py HuggingFaceTB/SmolLM2-135M-Instruct smollm2-135m.gguf
"""

import argparse
import json
from pathlib import Path

import gguf
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def add_shape(writer, config):
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_vocab_size(config.vocab_size)


def add_tokenizer(writer, tokenizer):
    ids = range(len(tokenizer))
    special = tokenizer.added_tokens_decoder
    merges = json.loads(tokenizer.backend_tokenizer.to_str())["model"]["merges"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([gguf.TokenType.CONTROL if n in special else gguf.TokenType.NORMAL for n in ids])
    writer.add_token_merges([" ".join(pair) for pair in merges])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_unk_token_id(tokenizer.unk_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def interleave(weights, head_size):
    """transformers rotates a head's feature i with feature i + half; llama.cpp rotates neighbours."""
    return weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def add_weights(writer, network):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, network.config.num_hidden_layers)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for name, parameter in network.named_parameters():
        weights = parameter.detach().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = interleave(weights, network.config.head_dim)
        kind = gguf.GGMLQuantizationType.Q8_0 if weights.ndim == 2 else gguf.GGMLQuantizationType.F32
        new_name = names.get_name(name, try_suffixes=(".weight",))
        writer.add_tensor(new_name, gguf.quantize(weights, kind), raw_dtype=kind)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("model", help="a SmolLM2 model's hub name or folder")
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    network = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    if (network.config.model_type, network.config.vocab_size) != ("llama", 49152):
        parser.error(f"{arguments.model} is not a SmolLM2 model")
    writer = gguf.GGUFWriter(arguments.output, "llama")
    writer.add_name(Path(arguments.model).name)
    add_shape(writer, network.config)
    add_tokenizer(writer, AutoTokenizer.from_pretrained(arguments.model))
    add_weights(writer, network)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
