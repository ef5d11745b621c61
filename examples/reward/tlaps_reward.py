"""`tlaps-bench grade` as a reward function, in the shape that TRL's trainers call."""

import json
import subprocess
import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from itertools import count
from typing import Any, TypedDict, cast

Completion = str | Sequence[Mapping[str, str]]


class Grade(TypedDict):
    verdict: str
    reward: float | None
    feedback: str


def tasks(*flags: str) -> list[dict[str, Any]]:
    """Rows for a dataset, each with a `task` and a `prompt`. `flags` are those of `tlaps-bench list`."""
    listed = subprocess.run(["tlaps-bench", "list", "--json", *flags], check=True, stdout=subprocess.PIPE)
    return [json.loads(line) for line in listed.stdout.splitlines()]


class Grader:
    """One warm `tlaps-bench grade`, for any number of threads. `flags` are that command's."""

    def __init__(self, *flags: str) -> None:
        command = ["tlaps-bench", "grade", *flags]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._ids = count()
        self._waiting: dict[int, Future[Grade]] = {}
        self._writing = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        for line in self._process.stdout or []:
            reply = json.loads(line)
            self._waiting.pop(reply["id"]).set_result(cast(Grade, reply))
        status = self._process.wait()
        with self._writing:
            for future in self._waiting.values():
                future.set_exception(RuntimeError(f"tlaps-bench grade ended with status {status}"))

    def submit(self, task: str, answer: str) -> Future[Grade]:
        """`answer` is the model's whole reply to the task's prompt."""
        assert self._process.stdin
        future: Future[Grade] = Future()
        # A future that is running cannot be cancelled, so its reply always finds it.
        future.set_running_or_notify_cancel()
        with self._writing:
            number = next(self._ids)
            self._waiting[number] = future
            self._process.stdin.write(json.dumps({"id": number, "task": task, "answer": answer}).encode() + b"\n")
            self._process.stdin.flush()
        return future

    def reward(self, completions: Sequence[Completion], task: Sequence[str], **_: object) -> list[float | None]:
        """TRL passes each column of the dataset by its name, and leaves out a reward of `None`."""
        answers = [text if isinstance(text, str) else text[-1]["content"] for text in completions]
        pending = [self.submit(*candidate) for candidate in zip(task, answers, strict=True)]
        return [future.result()["reward"] for future in pending]
