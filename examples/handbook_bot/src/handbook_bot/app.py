"""Asks a model to answer from the best page."""

import os

from openai import OpenAI
from pydantic import BaseModel

from .search import best_page

client = OpenAI()


class Answer(BaseModel):
    text: str
    page: str


def answer(question: str) -> Answer:
    page = best_page(question)
    reply = client.chat.completions.create(
        model=os.environ.get("MODEL", "gpt-4o-mini"),
        temperature=0,
        max_tokens=60,
        messages=[
            {"role": "system", "content": "Answer in one sentence, from the text alone."},
            {"role": "user", "content": f"Text: {page.text}\nQuestion: {question}"},
        ],
    )
    return Answer(text=reply.choices[0].message.content or "", page=page.title)
