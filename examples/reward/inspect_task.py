"""The benchmark as an Inspect task: `inspect eval inspect_task.py -T suite=starter --model MODEL`."""

import asyncio

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer, stderr
from inspect_ai.solver import TaskState, generate

from tlaps_reward import Grader, tasks


@scorer(metrics=[mean(), stderr()])
def proved(suite: str, mode: str) -> Scorer:
    grader = Grader("--suite", suite, "--mode", mode)

    async def score(state: TaskState, target: Target) -> Score:
        pending = await asyncio.to_thread(grader.submit, str(state.sample_id), state.output.completion)
        grade = await asyncio.wrap_future(pending)
        # A failure of the grader is an error of the sample, and no score.
        if grade["reward"] is None:
            raise RuntimeError(grade["feedback"])
        return Score(value=grade["reward"], answer=grade["verdict"], explanation=grade["feedback"])

    return score


@task
def tlaps(suite: str = "official", mode: str = "proof-completion") -> Task:
    samples = [Sample(id=row["task"], input=row["prompt"]) for row in tasks("--suite", suite, "--mode", mode)]
    return Task(dataset=samples, solver=generate(), scorer=proved(suite, mode))
