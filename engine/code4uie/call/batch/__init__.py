"""The providers' Batch APIs, behind one interface."""

from code4uie.call.batch.anthropic import AnthropicBatches
from code4uie.call.batch.base import BatchApi
from code4uie.call.batch.openai import OpenAIBatches

BATCH_APIS: dict[str, type[BatchApi]] = {"openai": OpenAIBatches, "anthropic": AnthropicBatches}
