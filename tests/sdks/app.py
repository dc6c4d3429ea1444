"""Ordinary uses of popular packages. Each must give the same in the sandbox as outside it."""

import asyncio
import dataclasses
import datetime
import decimal
import os
import random
import uuid

import anthropic
import httpx
import jinja2
import jsonschema
import openai
import pydantic
import requests
import uuid_utils
import xxhash
import yaml
from dotenv import load_dotenv
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableParallel, RunnablePassthrough
from langchain_openai import ChatOpenAI
from pydantic_ai import Agent

load_dotenv()
ASK = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
client = openai.OpenAI()
unseeded, seeded = random.Random(), random.Random(7)
uuid_utils.uuid4()
seen = []


class Label(pydantic.BaseModel):
    label: str
    score: float


class Order(pydantic.BaseModel):
    count: int = pydantic.Field(gt=0)
    at: datetime.datetime
    price: decimal.Decimal
    page: pydantic.HttpUrl
    born: pydantic.PastDate


@dataclasses.dataclass
class Pair:
    first: int
    second: Label


def openai_chat():
    return client.chat.completions.create(**ASK).choices[0].message.content


def openai_stream():
    return [
        it.choices[0].delta.content for it in client.chat.completions.create(**ASK, stream=True)
    ]


def openai_parse():
    return client.chat.completions.parse(**ASK, response_format=Label).choices[0].message.parsed


def openai_responses():
    return client.responses.create(model="m", input="Hi").output_text


def openai_responses_stream():
    return [it.type for it in client.responses.create(model="m", input="Hi", stream=True)]


def openai_embeddings():
    return client.embeddings.create(model="m", input="Hi").data[0].embedding


def openai_rejection():
    try:
        client.chat.completions.create(**{**ASK, "model": "rejected"})
    except openai.BadRequestError:
        return openai_chat()


async def openai_together():
    async with openai.AsyncOpenAI() as own:
        calls = [own.chat.completions.create(**{**ASK, "model": "slow"}) for _ in range(4)]
        return [reply.choices[0].message.content for reply in await asyncio.gather(*calls)]


async def openai_async_stream():
    stream = await openai.AsyncOpenAI().chat.completions.create(**ASK, stream=True)
    return [it.choices[0].delta.content async for it in stream]


def anthropic_message():
    return anthropic.Anthropic().messages.create(**ASK, max_tokens=9).content[0].text


async def anthropic_stream():
    async with anthropic.AsyncAnthropic().messages.stream(**ASK, max_tokens=9) as stream:
        return await stream.get_final_text()


def httpx_get():
    return httpx.get(os.environ["SERVICE"], params={"q": "é"}).json()


async def httpx_async():
    async with httpx.AsyncClient() as own:
        return (await own.post(os.environ["SERVICE"], json={"a": 1})).json()


def requests_session():
    with requests.Session() as session:
        first = session.post(os.environ["SERVICE"], data={"a": "é"}, timeout=30)
        return [first.json(), first.ok, dict(session.cookies)]


def pydantic_model():
    text = '{"count": 2, "at": "2026-01-02T03:04:05Z", "price": "1.50", "page": "http://a.test/x", "born": "2020-01-01"}'
    try:
        Order(count=0, born="2999-01-01")
    except pydantic.ValidationError as error:
        return [Order.model_validate_json(text), [it["type"] for it in error.errors()]]


def dataclass_answer():
    return Pair(1, Label(label="a", score=0.5))


def other_packages():
    return [
        jinja2.Environment(autoescape=True).from_string("{{ a }}").render(a="<"),
        yaml.safe_load("a: [1]"),
        jsonschema.Draft202012Validator({"type": "string"}).is_valid(1),
        [xxhash.xxh3_128_hexdigest(b"a" * size) for size in (1, 12, 100, 5000)],
        seeded.random(),
    ]


def langchain_chain():
    chain = ChatPromptTemplate.from_template("{q}") | ChatOpenAI(model="m") | StrOutputParser()
    return [chain.invoke({"q": "Hi"}), "".join(chain.stream({"q": "Hi"}))]


async def langchain_parallel():
    both = RunnableParallel(same=RunnablePassthrough(), more=lambda number: number + 1)
    return [both.invoke(1), await both.ainvoke(2)]


def pydantic_ai_agent():
    agent = Agent("openai-chat:m", output_type=Label)
    agent.output_validator(lambda label: label)
    return agent.run_sync("Hi").output


def chance():
    seen.append(1)
    return [
        len(seen),
        random.random(),
        unseeded.random(),
        str(uuid.uuid4()),
        str(uuid_utils.uuid4()),
    ]


def answer(case):
    return globals()[case["use"]]()
