#!/usr/bin/env python3
"""Compares `aibox memory search` with SQLite FTS5 on labelled questions: how often a right answer is in the top five.

    benches/retrieval.py target/release/aibox locomo10.json --part held-out
    benches/retrieval.py target/release/aibox xquad.de.json --sentences

The data is LoCoMo or any file in SQuAD's format. docs/memory.md says where to get it.
"""

import argparse
import json
import math
import os
import re
import sqlite3
import subprocess
import tempfile
from pathlib import Path

TOP = 5
PARTS = {"all": slice(None), "tuning": slice(3), "held-out": slice(3, None)}


def locomo(samples):
    """One collection for each conversation: its turns, and its questions with the turns that answer them."""
    for sample in samples:
        sessions = [turns for name, turns in sample["conversation"].items() if re.fullmatch(r"session_\d+", name)]
        turns = {turn["dia_id"]: f"{turn['speaker']}: {turn['text']}" for turns in sessions for turn in turns}
        questions = []
        for item in sample["qa"]:
            labels = re.findall(r"D\d+:\d+", " ".join(item.get("evidence", [])))
            answers = {turns[label] for label in labels if label in turns}
            # Category 5 asks about things that were never said.
            if answers and item["category"] != 5:
                questions.append((item["question"], answers))
        yield list(turns.values()), questions


def squad(articles, by_sentence):
    """One collection of all paragraphs, or of all their sentences."""
    texts, questions = [], []
    for paragraph in (paragraph for article in articles for paragraph in article["paragraphs"]):
        context = paragraph["context"]
        ends = [match.end() for match in re.finditer(r"[.!?।]\s+|[。！？]", context)] if by_sentence else []
        pieces = [(start, end) for start, end in zip([0, *ends], [*ends, len(context)]) if context[start:end].strip()]
        texts += [context[start:end].strip() for start, end in pieces]
        for item in paragraph["qas"]:
            places = [answer["answer_start"] for answer in item["answers"]]
            answers = {context[start:end].strip() for start, end in pieces if any(start <= at < end for at in places)}
            if answers:
                questions.append((item["question"], answers))
    yield texts, questions


def search_fts5(texts, questions):
    database = sqlite3.connect(":memory:")
    database.execute("CREATE VIRTUAL TABLE notes USING fts5(content, tokenize = 'porter unicode61')")
    database.executemany("INSERT INTO notes VALUES (?)", [(text,) for text in texts])
    select = f"SELECT content FROM notes WHERE notes MATCH ? ORDER BY bm25(notes) LIMIT {TOP}"
    for question in questions:
        terms = re.sub(r"[\s!-/:-@\[-`{-~¿¡’“”，。？、؟]+", " ", question).split()
        yield [content for (content,) in database.execute(select, [" OR ".join(f'"{term}"' for term in terms)])]


def search_aibox(binary, texts, questions):
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "AIBOX_HOME": f"{folder}/home"}

        def memory(*arguments):
            return subprocess.run([binary, "memory", *arguments], env=environment, check=True, stdout=subprocess.PIPE)

        notes = Path(folder, "notes.jsonl")
        notes.write_text("".join(json.dumps({"content": text}) + "\n" for text in texts))
        memory("import", notes)
        for question in questions:
            found = memory("search", question.lstrip("- "), "--limit", str(TOP), "--json")
            yield [hit["content"] for hit in json.loads(found.stdout)]


def report(name, ours, theirs):
    count = len(ours)
    gains = [a - b for a, b in zip(ours, theirs)]
    gain = sum(gains) / count
    margin = 1.96 * math.sqrt(sum((each - gain) ** 2 for each in gains) / (count - 1) / count)
    print(
        f"{name}: {count} questions, aibox {sum(ours) / count:.1%}, FTS5 {sum(theirs) / count:.1%},"
        f" difference {100 * gain:+.1f} ± {100 * margin:.1f} points"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary")
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=PARTS, default="all", help="which of LoCoMo's conversations")
    parser.add_argument("--sentences", action="store_true", help="store SQuAD's sentences, not its paragraphs")
    options = parser.parse_args()

    data = json.loads(options.data.read_bytes())
    collections = locomo(data[PARTS[options.part]]) if isinstance(data, list) else squad(data["data"], options.sentences)
    ours, theirs = [], []
    for texts, labelled in collections:
        texts = list(dict.fromkeys(texts))
        questions, answers = zip(*labelled)
        for hits, results in (ours, search_aibox(options.binary, texts, questions)), (theirs, search_fts5(texts, questions)):
            hits += [not right.isdisjoint(found) for found, right in zip(results, answers)]
    report(options.data.name, ours, theirs)


if __name__ == "__main__":
    main()
