"""Recursion on a list rather than on Python's stack, for rules that are stated from the root down."""

from collections.abc import Generator
from typing import Any, TypeVar

Result = TypeVar("Result")

# In such a function, `yield f(x)` stands for the call `f(x)`.
Recursive = Generator[Any, Result, Result]


def evaluate(call: Recursive[Result]) -> Result:
    stack = [call]
    result: Any = None
    while stack:
        try:
            stack.append(stack[-1].send(result))
            result = None
        except StopIteration as returned:
            stack.pop()
            result = returned.value
    return result  # type: ignore[no-any-return]
