"""Minimises an integer program with CP-SAT: JSON on standard input, the best values found on standard output."""

import json
import os
import sys
import time
from typing import TypedDict

from ortools.sat.python import cp_model


class Variable(TypedDict):
    """An integer from 0 to `most`, with its value in a known solution."""

    most: int
    cost: int
    start: int


class Row(TypedDict):
    """Bounds on a sum of (variable, factor) terms."""

    terms: list[tuple[int, int]]
    least: int | None
    most: int


class Request(TypedDict):
    variables: list[Variable]
    rows: list[Row]
    seconds: float


def build(request: Request) -> tuple[cp_model.CpModel, list[cp_model.IntVar]]:
    model = cp_model.CpModel()
    variables = [model.new_int_var(0, variable["most"], "") for variable in request["variables"]]
    for variable, stated in zip(variables, request["variables"], strict=True):
        model.add_hint(variable, stated["start"])
    for row in request["rows"]:
        total = cp_model.LinearExpr.weighted_sum(
            [variables[index] for index, _ in row["terms"]], [factor for _, factor in row["terms"]]
        )
        model.add(total <= row["most"])
        if row["least"] is not None:
            model.add(total >= row["least"])
    model.minimize(cp_model.LinearExpr.weighted_sum(variables, [stated["cost"] for stated in request["variables"]]))
    return model, variables


def main() -> None:
    request: Request = json.load(sys.stdin)
    model, variables = build(request)
    solver = cp_model.CpSolver()
    solver.parameters.max_time_in_seconds = request["seconds"]
    # With fewer workers CP-SAT leaves out most of its neighbourhood searches, which find its good packings.
    solver.parameters.num_workers = max(8, os.cpu_count() or 1)
    start = time.perf_counter()
    found = solver.solve(model) in (cp_model.OPTIMAL, cp_model.FEASIBLE)
    seconds = time.perf_counter() - start
    values = [solver.value(variable) for variable in variables] if found else None
    json.dump({"values": values, "seconds": seconds}, sys.stdout)


if __name__ == "__main__":
    main()
