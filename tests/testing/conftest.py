import anthropic
import openai
import pytest

from code4uie.testing import Simulator

STRICT = {"api_key": "key", "max_retries": 0, "_strict_response_validation": True}


@pytest.fixture
def server():
    with Simulator(answer=lambda request: request.question.upper()) as server:
        yield server


@pytest.fixture
def gpt(server):
    with openai.OpenAI(base_url=server.url, **STRICT) as client:
        yield client


@pytest.fixture
def claude(server):
    with anthropic.Anthropic(base_url=server.origin, **STRICT) as client:
        yield client
