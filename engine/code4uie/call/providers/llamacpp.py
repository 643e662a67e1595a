"""llama.cpp's server, which takes the same requests as vLLM."""

from code4uie.call.providers.vllm import Vllm


class LlamaCpp(Vllm):
    prefix = "llamacpp"
    default_url = "http://127.0.0.1:9931/v1"
