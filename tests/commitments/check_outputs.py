"""Checks the three saved outputs on standard input against botocore's models of the AWS APIs."""

import json
import sys
from typing import Any

import botocore.session  # type: ignore[import-untyped]

OPERATIONS = [
    ("savingsplans", "DescribeSavingsPlans"),
    ("savingsplans", "DescribeSavingsPlanRates"),
    ("ec2", "DescribeReservedInstances"),
]
NUMBERS = {"integer", "long", "float", "double"}


def check(value: Any, shape: Any, path: str) -> None:
    if shape.type_name == "structure":
        for name, member in value.items():
            check(member, shape.members[name], f"{path}.{name}")
    elif shape.type_name == "list":
        for item in value:
            check(item, shape.member, path)
    elif isinstance(value, str) == (shape.type_name in NUMBERS) or value not in shape.metadata.get("enum", [value]):
        sys.exit(f"{path}: {value!r} is no {shape.name}")


session = botocore.session.get_session()
for output, (service, operation) in zip(json.load(sys.stdin), OPERATIONS, strict=True):
    check(output, session.get_service_model(service).operation_model(operation).output_shape, operation)
