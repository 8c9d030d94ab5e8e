"""Checks CreateFleet requests on standard input against botocore's EC2 model, offline, and prints their number."""

import json
import sys
from typing import Any

from botocore.session import get_session  # type: ignore[import-untyped]
from botocore.validate import validate_parameters  # type: ignore[import-untyped]


def check_enums(value: Any, shape: Any) -> None:
    """botocore checks names and types, but leaves enumerations to the server."""
    if shape.type_name == "structure":
        for name, member in value.items():
            check_enums(member, shape.members[name])
    elif shape.type_name == "list":
        for item in value:
            check_enums(item, shape.member)
    elif shape.type_name == "string" and shape.enum and value not in shape.enum:
        sys.exit(f"{value} is not a {shape.name}")


def main() -> None:
    shape = get_session().get_service_model("ec2").operation_model("CreateFleet").input_shape
    requests = json.load(sys.stdin)
    for request in requests:
        validate_parameters(request, shape)
        check_enums(request, shape)
    print(len(requests))


if __name__ == "__main__":
    main()
